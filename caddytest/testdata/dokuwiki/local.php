<?php
$conf['savedir'] = __DIR__ . '/../data';
$conf['baseurl'] = 'http://example.com';
$conf['basedir'] = '@PREFIX@/';
$conf['userewrite'] = 1;
$conf['useslash'] = 1;
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
$conf['breadcrumbs'] = 0; // They would make each page depend on those seen before it.

// Nothing may leave the machine.
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
