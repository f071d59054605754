<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
	<page>
		<title>AT&amp;T</title>
		<revision>
			<timestamp>2020-01-01T12:00:00Z</timestamp>
			<contributor><ip>127.0.0.1</ip></contributor>
			<text>The first version.</text>
		</revision>
	</page>
	<page>
		<title>Murphy's law</title>
		<revision>
			<timestamp>2020-01-01T12:00:00Z</timestamp>
			<contributor><ip>127.0.0.1</ip></contributor>
			<text>The first version.</text>
		</revision>
	</page>
	<page>
		<title>E=mc2</title>
		<revision>
			<timestamp>2020-01-01T12:00:00Z</timestamp>
			<contributor><ip>127.0.0.1</ip></contributor>
			<text>The first version.</text>
		</revision>
	</page>
	<page>
		<title>Москва</title>
		<revision>
			<timestamp>2020-01-01T12:00:00Z</timestamp>
			<contributor><ip>127.0.0.1</ip></contributor>
			<text>The first version.</text>
		</revision>
	</page>
	<page>
		<title>Dune: Part Two (film, 2024)</title>
		<revision>
			<timestamp>2020-01-01T12:00:00Z</timestamp>
			<contributor><ip>127.0.0.1</ip></contributor>
			<text>The first version.</text>
		</revision>
	</page>
	<page>
		<title>C++</title>
		<revision>
			<timestamp>2020-01-01T12:00:00Z</timestamp>
			<contributor><ip>127.0.0.1</ip></contributor>
			<text>The first version.</text>
		</revision>
	</page>
	<page>
		<title>Who? Me; yes! ~$5 *@/home</title>
		<revision>
			<timestamp>2020-01-01T12:00:00Z</timestamp>
			<contributor><ip>127.0.0.1</ip></contributor>
			<text>The first version.</text>
		</revision>
	</page>
</mediawiki>
