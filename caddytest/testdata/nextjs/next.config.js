// Tracing finds the files for a deployment, which the test does not make.
module.exports = {basePath: '/shop', outputFileTracingExcludes: {'*': ['**']}, experimental: {cpus: 1}};
