# For "promtool test rules". Only the instances named "bad" and "loops" are over 1%.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'caddy_http_canonicalize_requests_total{name="good",dry_run="false",outcome="unchanged"}', values: 0+1000x60}
      - {series: 'caddy_http_canonicalize_requests_total{name="good",dry_run="false",outcome="rejected"}', values: 0+5x60}
      - {series: 'caddy_http_canonicalize_origin_redirects_total{name="good",action="followed"}', values: 0+5x60}
      - {series: 'caddy_http_canonicalize_origin_redirects_total{name="good",action="restored"}', values: 0+500x60}
      - {series: 'caddy_http_canonicalize_requests_total{name="bad",dry_run="false",outcome="unchanged"}', values: 0+1000x60}
      - {series: 'caddy_http_canonicalize_requests_total{name="bad",dry_run="false",outcome="rejected"}', values: 0+50x60}
      - {series: 'caddy_http_canonicalize_requests_total{name="loops",dry_run="false",outcome="rewritten"}', values: 0+1000x60}
      - {series: 'caddy_http_canonicalize_origin_redirects_total{name="loops",action="followed"}', values: 0+50x60}
    alert_rule_test:
      - {eval_time: 5m, alertname: CanonicalizeRefusesRequests, exp_alerts: []}
      - eval_time: 20m
        alertname: CanonicalizeRefusesRequests
        exp_alerts:
          - exp_labels: {severity: warning, name: bad, dry_run: "false"}
            exp_annotations:
              summary: Over 1% of requests are rejected, or in a dry run would be.
              description: The WARN entries of http.handlers.canonicalize name the setting that admits each.
      - {eval_time: 20m, alertname: CanonicalizeFollowsRedirects, exp_alerts: []}
      - eval_time: 40m
        alertname: CanonicalizeFollowsRedirects
        exp_alerts:
          - exp_labels: {severity: info, name: loops}
            exp_annotations:
              summary: Over 1% of requests are sent twice, because the upstream insists on another form of the URL.
              description: The WARN entries of http.handlers.canonicalize name the setting that saves it.
