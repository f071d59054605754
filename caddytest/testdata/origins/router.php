<?php
// This front controller decodes the path once, as PHP's routers do, and serves that file from below the root.
$root = realpath($_SERVER['DOCUMENT_ROOT']);
$path = rawurldecode(explode('?', $_SERVER['REQUEST_URI'], 2)[0]);
$file = str_contains($path, "\0") ? false : realpath("$root/$path");

$isBelowRoot = $file !== false && str_starts_with($file, "$root/");
if (!$isBelowRoot || !is_file($file)) {
	http_response_code(404);
	exit;
}
header('Content-Type: text/plain');
readfile($file);
