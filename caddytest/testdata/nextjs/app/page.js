import {cookies} from 'next/headers';
import Link from 'next/link';

export default async function Home({searchParams}) {
	const user = (await cookies()).get('user')?.value;
	const {q = 'c++'} = await searchParams;
	return <main>
		{user ? `Hello, ${user}` : <form method="post" action="/shop/login"><input name="user"/></form>}
		<h1>{`Results for ${q}`}</h1>
		<Link href={{pathname: `/items/${encodeURIComponent(q)}`, query: {from: q}}}>{q}</Link>
	</main>;
}
