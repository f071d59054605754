<?php
// This must-use plugin keeps the site off the network, and makes its pages vary as those of real sites do.

// WP_HTTP_BLOCK_EXTERNAL spares the site's own host, which the installer would request.
add_filter('pre_http_request', function ($answer, $args, $url) {
	$isLoopback = parse_url($url, PHP_URL_HOST) === '127.0.0.1';
	return $isLoopback ? $answer : new WP_Error('offline', 'This site sends no outside requests.');
}, 10, 3);
add_filter('pre_wp_mail', '__return_false');

// Themes and plugins echo the request's URL in forms, and give scripts a new nonce on each request.
add_action('wp_footer', function () {
	$url = WP_HOME . $_SERVER['REQUEST_URI'];
	printf('<input type="hidden" name="return_to" value="%s">' . "\n", esc_attr($url));
	printf('<script nonce="%s">var token = "%s";</script>' . "\n", bin2hex(random_bytes(8)), bin2hex(random_bytes(8)));
});

// Two bodies are therefore never equal, so X-Page tells the tests which page WordPress chose.
// The priority puts it after redirect_canonical, so that redirects do not have it.
add_action('template_redirect', function () {
	global $wp_query;
	header('X-Page: ' . http_build_query([
		'object' => get_queried_object_id(),
		'page' => max(1, (int) get_query_var('paged'), (int) get_query_var('page')),
		'feed' => get_query_var('feed'),
		'search' => get_query_var('s'),
		'posts' => implode('-', wp_list_pluck($wp_query->posts, 'ID')),
	]));
}, 20);
