# Prometheus alert rules. List this file under rule_files.
groups:
  - name: canonicalize
    rules:
      # Scanners always cause a few rejections, so this goes by their share.
      - alert: CanonicalizeRefusesRequests
        expr: |
          sum by (name, dry_run) (rate(caddy_http_canonicalize_requests_total{outcome="rejected"}[10m]))
            / sum by (name, dry_run) (rate(caddy_http_canonicalize_requests_total[10m])) > 0.01
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Over 1% of requests are rejected, or in a dry run would be.
          description: The WARN entries of http.handlers.canonicalize name the setting that admits each.

      - alert: CanonicalizeFollowsRedirects
        expr: |
          sum by (name) (rate(caddy_http_canonicalize_origin_redirects_total{action="followed"}[10m]))
            / sum by (name) (rate(caddy_http_canonicalize_requests_total{dry_run="false"}[10m])) > 0.01
        for: 30m
        labels:
          severity: info
        annotations:
          summary: Over 1% of requests are sent twice, because the upstream insists on another form of the URL.
          description: The WARN entries of http.handlers.canonicalize name the setting that saves it.
