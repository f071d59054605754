const express = require('express');
const [port, root] = process.argv.slice(2);
const echo = (request, response) => response.json(request.query);

// A route ignores case and a trailing slash, which express.static does not.
function folder(name) {
	const router = express.Router();
	router.get('/page.txt', (request, response) => response.sendFile('page.txt', {root: `${root}/app/${name}`}));
	router.use(express.static(`${root}/app/${name}`));
	return router;
}

const app = express();
app.use('/app/admin', folder('admin'));
app.use('/app/public', folder('public'));
app.get('/app/t/:tenant/admin/page.txt', (request, response) => response.send('PROTECTED'));
app.delete('/users/:user/tags/:tag', ({params}, response) => response.send(`tag ${params.tag} of user ${params.user}`));
app.delete('/users/:user', ({params}, response) => response.send(`user ${params.user}`));
app.get('/echo', echo);
app.use('/extended', express().set('query parser', 'extended').get('/echo', echo));
app.listen(port, '127.0.0.1');
