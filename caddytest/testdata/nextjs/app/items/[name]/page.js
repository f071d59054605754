'use client';
import {useParams} from 'next/navigation';

// Next.js gives a page its parameters still escaped.
export default function Item() {
	return <h1>{decodeURIComponent(useParams().name)}</h1>;
}
