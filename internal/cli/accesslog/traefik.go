package accesslog

const traefikWarning = "Traefik may log a path after it has cleaned it, " +
	"so clients can send URLs that this log does not show, such as // and /../."

func readTraefik(f *file, e *entry) outcome {
	target := e.json.text("RequestPath") // It includes the query.
	if target == "" {
		return unknown
	}
	// RequestAddr is the Host header, and RequestHost is that without its port.
	e.Host = e.json.text("RequestAddr", "RequestHost")
	e.Method, e.Scheme = e.json.text("RequestMethod"), e.json.text("RequestScheme")
	e.setTarget(target)
	e.setAnswer(e.json.text("DownstreamStatus"), e.json.text("DownstreamContentSize"))
	e.setHeaders(e.json, "downstream_")
	e.setClient(e.json.text("ClientHost", "ClientAddr"))
	f.isTraefik = true
	return read
}
