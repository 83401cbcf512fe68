// Every URL is relative to the page, so that a proxy may serve the gateway under a prefix.
const spec = await (await fetch("openapi.json")).json();
spec.servers = [{ url: new URL(".", location.href).href.slice(0, -1) }];
SwaggerUIBundle({ spec, dom_id: "#api", validatorUrl: null });
