<?php
// Usage: php install.php <root> <database socket>
[, $root, $socket] = $argv;

(new mysqli('localhost', 'root', '', '', 0, $socket))->query('CREATE DATABASE wordpress');

define('WP_INSTALLING', true);
$_SERVER['HTTP_HOST'] = 'example.com';
require "$root/wp-load.php";
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install('Example', 'admin', 'admin@example.com', true, '', wp_generate_password());

function publish(string $type, string $slug, string $title, string $content, array $fields = []): int
{
	// Each post is a day newer than the last, so that archives have one order.
	static $day = 0;
	$id = wp_insert_post($fields + [
		'post_type' => $type,
		'post_name' => $slug,
		'post_title' => $title,
		'post_content' => $content,
		'post_status' => 'publish',
		'post_author' => 1,
		'post_date' => sprintf('2020-01-%02d 12:00:00', ++$day),
	], true);
	if (is_wp_error($id)) {
		throw new RuntimeException($id->get_error_message());
	}
	return $id;
}

// These are the sample post and page that WordPress installs.
wp_delete_post(1, true);
wp_delete_post(2, true);

wp_set_current_user(1);
update_option('show_on_front', 'page');
update_option('page_on_front', publish('page', 'front', 'Front page', 'Welcome.'));
update_option('page_for_posts', publish('page', 'blog', 'Blog', ''));
update_option('posts_per_page', 2);
publish('page', 'plain-page', 'Plain page', 'Nothing but text.');

$news = wp_create_category('News');
foreach (range(1, 6) as $n) {
	$terms = ['post_category' => [$news], 'tags_input' => [$n % 2 ? 'red' : 'blue', 'метка']];
	publish('post', "story-$n", "Story $n", "A short story in two words: привет мир.", $terms);
}
publish('post', 'long-read', 'Long read', 'Part one.<!--nextpage-->Part two.<!--nextpage-->Part three.');
publish('post', 'привет-мир', 'Привет, мир', 'A post with a non-Latin slug.', ['tags_input' => ['метка']]);

// Taxonomies get their rewrite rules only if permalinks are on when they are registered.
$wp_rewrite->set_permalink_structure('/%postname%/');
create_initial_taxonomies();
flush_rewrite_rules(false);
