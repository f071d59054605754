vcl 4.1;

backend upstream {
	.host = "127.0.0.1";
	.port = "@PORT@";
}

sub vcl_recv {
	if (req.url ~ "(?i)\.(css|js)$") {
		return (hash);
	}
	return (pass);
}

sub vcl_backend_response {
	if (beresp.status != 200) {
		set beresp.uncacheable = true;
	}
}

sub vcl_deliver {
	if (obj.hits > 0) {
		set resp.http.X-Cache = "hit";
	}
}
