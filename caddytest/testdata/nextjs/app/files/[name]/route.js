const files = new Map();

export async function PUT(request, {params}) {
	const {name} = await params;
	files.set(name, await request.text());
	return new Response(name);
}

export async function GET(request, {params}) {
	const text = files.get((await params).name);
	return new Response(text, {status: text ? 200 : 404});
}

export async function DELETE(request, {params}) {
	return new Response(null, {status: files.delete((await params).name) ? 204 : 404});
}
