vcl 4.1;

backend origin {
	.host = "127.0.0.1";
	.port = "@PORT@";
}

acl loopback {
	"127.0.0.1";
}

sub vcl_recv {
	if (req.method == "PURGE" || req.method == "BAN") {
		if (client.ip !~ loopback) {
			return (synth(403));
		}
		if (req.method == "PURGE") {
			return (purge);
		}
		# Every object has a status, so BAN empties the cache.
		ban("obj.status != 0");
		return (synth(200));
	}
}

sub vcl_deliver {
	if (obj.hits > 0) {
		set resp.http.X-Cache = "hit";
	} else {
		set resp.http.X-Cache = "miss";
	}
}
