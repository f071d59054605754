<?php
// Adds an administrator, a post and a tag for each name, and the page /awkward/, which links them.
// Usage: php awkward.php <root> <user> <password> <name>...
$_SERVER['HTTP_HOST'] = 'example.com';
require "$argv[1]/wp-load.php";

wp_set_current_user(wp_insert_user(['user_login' => $argv[2], 'user_pass' => $argv[3], 'role' => 'administrator']));
$published = ['post_status' => 'publish', 'post_date' => '2020-02-01 12:00:00'];
$links = '';
foreach (array_slice($argv, 4) as $day => $name) {
	// Each post has a day of its own, so that archives have one order.
	$date = sprintf('2020-02-%02d 12:00:00', $day + 1);
	$id = wp_insert_post(['post_title' => $name, 'post_date' => $date, 'tags_input' => [$name]] + $published);
	$links .= sprintf('<a href="%s">post</a> %s ', get_permalink($id), get_the_tag_list('', ' ', '', $id));
}
wp_insert_post(['post_type' => 'page', 'post_title' => 'Awkward', 'post_content' => $links] + $published);
