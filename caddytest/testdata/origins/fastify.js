const [port] = process.argv.slice(2);
const app = require('fastify')();

for (const path of ['/metrics', '/app/t/:tenant/admin/page.txt']) {
	app.get(path, async () => 'PROTECTED');
}
app.get('/app/public/site.css', async () => 'public');
app.listen({port: Number(port), host: '127.0.0.1'});
