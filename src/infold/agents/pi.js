// The extension of `infold wrap pi`. pi.py appends RUN, which has the proxy for each base URL, and the MCP server.

export default function (pi) {
  for (const [name, server] of Object.entries(RUN.servers)) pi.registerMcpServer(name, server);

  // By now all other settings have had their say, so a key still reaches the host that it would have reached.
  pi.on("session_start", (_event, context) => {
    const byProvider = Map.groupBy(context.modelRegistry.getAll(), (model) => model.provider);
    for (const [provider, models] of byProvider) {
      const url = models[0].baseUrl;
      const allAgree = models.every((model) => model.baseUrl === url);
      if (allAgree && RUN.routes[url]) pi.registerProvider(provider, { baseUrl: RUN.routes[url] });
    }
    // A model that is not in pi's catalogue is not refreshed from it.
    if (context.model && RUN.routes[context.model.baseUrl]) context.model.baseUrl = RUN.routes[context.model.baseUrl];
  });
}
