// The panel is a parallel route. Its folder is @panel, and so is that of its script.
export default function Layout({children, panel}) {
	return <html><body>{children}{panel}</body></html>;
}
