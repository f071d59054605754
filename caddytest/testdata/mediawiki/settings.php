<?php
// This stands in for the installer's LocalSettings.php, which would log and cache under /var.
$wgSitename = 'Example';
$wgServer = 'http://example.com';
$wgScriptPath = '/w';
$wgArticlePath = '/wiki/$1';
$wgUsePathInfo = true;
$wgSecretKey = 'This wiki lives for one test run.';
wfLoadSkin('Vector');
$wgDefaultSkin = 'vector';

$wgDBtype = 'sqlite';
$wgDBname = 'wiki';
$wgSQLiteDataDir = __DIR__ . '/data';
// As the installer has it, sessions have a database of their own, or parallel requests find the wiki's one locked.
$wgObjectCaches[CACHE_DB] = ['class' => SqlBagOStuff::class, 'server' => [
	'type' => 'sqlite', 'dbname' => 'wikicache', 'dbDirectory' => $wgSQLiteDataDir, 'tablePrefix' => '',
	'variables' => ['synchronous' => 'OFF'], 'trxMode' => 'IMMEDIATE', 'flags' => 0,
]];
$wgCacheDirectory = __DIR__ . '/cache';
$wgTmpDirectory = __DIR__;
$wgLocalisationCacheConf['store'] = 'array';

$wgEnableUploads = true;
$wgUploadDirectory = __DIR__ . '/images';
$wgFileExtensions[] = 'txt';

$wgUseCdn = true;
$wgCdnServers = ['@CACHE@'];
// A job that ran during some later page view could purge a page in the middle of another test.
$wgJobRunRate = 0;

$wgPingback = false;
$wgEnableEmail = false;
$wgUseInstantCommons = false;
$wgShowExceptionDetails = true;
