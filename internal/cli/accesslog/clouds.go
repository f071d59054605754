package accesslog

// readCloudflare reads Logpush's http_requests data set.
func readCloudflare(_ *file, e *entry) outcome {
	target := e.json.text("ClientRequestURI") // It includes the query.
	if target == "" {
		return unknown
	}
	e.Host = e.json.text("ClientRequestHost")
	e.Method, e.Scheme = e.json.text("ClientRequestMethod"), e.json.text("ClientRequestScheme")
	e.setTarget(target)
	e.setAnswer(e.json.text("EdgeResponseStatus"), e.json.text("EdgeResponseBodyBytes", "EdgeResponseBytes"))
	e.setHeaders(e.json.object("ResponseHeaders"), "")
	e.setClient(e.json.text("ClientIP"))
	return read
}
