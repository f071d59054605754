'use client';

export default function ItemPanel() {
	return <button onClick={() => alert('Added')}>Add to the basket</button>;
}
