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

// readCloudFrontJSON reads standard logging (v2), whose keys are the columns of the W3C form.
func readCloudFrontJSON(f *file, e *entry) outcome {
	path := e.json.text("cs-uri-stem")
	if path == "" {
		return unknown
	}
	e.Method, e.Scheme, e.Host = e.json.text("cs-method"), e.json.text("cs-protocol"), e.json.text("x-host-header")
	setCloudFrontTarget(f, e, withQuery(path, e.json.text("cs-uri-query")))
	e.setAnswer(e.json.text("sc-status"), e.json.text("sc-bytes"))
	e.setClient(e.json.text("c-ip"))
	f.hasW3CWithoutQuery = f.hasW3CWithoutQuery || !e.json.has("cs-uri-query")
	return read
}

// readGoogleCloud reads a LogEntry, as a load balancer writes it.
func readGoogleCloud(_ *file, e *entry) outcome {
	request := e.json.object("httpRequest")
	target := request.text("requestUrl")
	if target == "" {
		return unknown
	}
	e.Method = request.text("requestMethod")
	e.setTarget(target)
	e.setAnswer(request.text("status"), request.text("responseSize"))
	e.setClient(request.text("remoteIp"))
	return read
}
