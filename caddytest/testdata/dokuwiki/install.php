<?php
// Writes and indexes the pages. The arguments are the wiki's folder, and the names of the pages.
define('DOKU_INC', $argv[1] . '/');
define('NOSESSION', true);
require DOKU_INC . 'inc/init.php';

$pages = ['start' => 'Welcome. {{файл.pdf}}'];
foreach (array_slice($argv, 2) as $name) {
	$pages['start'] .= " [[$name]]";
	$pages[cleanID($name)] = "in $name";
}
io_saveFile(mediaFN('файл.pdf'), 'in the file');
foreach ($pages as $id => $text) {
	saveWikiText($id, $text, 'created');
	idx_addPage($id);
}
