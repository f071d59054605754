<?php
// Like Symfony and Laravel, this router takes the path from REQUEST_URI with parse_url, which
// reads //x/a as the path /a on the host x. It drops its own name, and resolves no dots.
$path = rawurldecode((string) parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH));
if (str_starts_with($path, $_SERVER['SCRIPT_NAME'])) {
	$path = substr($path, strlen($_SERVER['SCRIPT_NAME']));
}
$path = '/' . ltrim($path, '/');

// The page's route takes a format and a trailing slash, as in Rails. Another route takes the rest of its folder.
if (preg_match('~^/app/admin/page\.txt(\.\w+)?/?$~', $path)) {
	echo 'PROTECTED';
} elseif (str_starts_with($path, '/app/admin/')) {
	echo 'PROTECTED FOLDER';
} elseif (str_starts_with($path, '/app/public/')) {
	echo 'public';
} else {
	http_response_code(404);
}
