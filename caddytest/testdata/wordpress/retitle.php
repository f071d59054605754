<?php
// Usage: php retitle.php <root> <slug> <title> <cache address> wordpress|curl
[, $root, $slug, $newTitle, $cache, $client] = $argv;

$_SERVER['HTTP_HOST'] = 'example.com';
require "$root/wp-load.php";

function or_throw($result)
{
	if (is_wp_error($result)) {
		throw new RuntimeException($result->get_error_message());
	}
	return $result;
}

function purge_with_wordpress(string $url): int
{
	$answer = or_throw(wp_remote_request($url, ['method' => 'PURGE', 'headers' => ['Host' => 'example.com']]));
	return wp_remote_retrieve_response_code($answer);
}

function purge_with_curl(string $url): int
{
	$curl = curl_init($url);
	curl_setopt($curl, CURLOPT_CUSTOMREQUEST, 'PURGE');
	curl_setopt($curl, CURLOPT_HTTPHEADER, ['Host: example.com']);
	curl_setopt($curl, CURLOPT_RETURNTRANSFER, true);
	curl_exec($curl);
	return curl_getinfo($curl, CURLINFO_RESPONSE_CODE);
}

$post = get_page_by_path($slug, OBJECT, ['post', 'page']) ?? throw new RuntimeException("No post has the slug $slug.");
or_throw(wp_update_post(['ID' => $post->ID, 'post_title' => wp_slash($newTitle)], true));

// Purge plugins put the cache's address in each link, and name the site in the Host header.
$terms = or_throw(wp_get_object_terms($post->ID, ['category', 'post_tag']));
foreach ([get_permalink($post), ...array_map('get_term_link', $terms)] as $link) {
	$url = "http://$cache" . wp_make_link_relative($link);
	$status = $client === 'curl' ? purge_with_curl($url) : purge_with_wordpress($url);
	if ($status !== 200) {
		throw new RuntimeException("The cache refused to purge $link.");
	}
}
