// The JupyterLab extension. It has no build step: this is the container that a bundler would have
// written. Keep it out of a folder named static/, whose files browsers are told to cache for a year.
(() => {
  "use strict";

  const PLUGINS = ["cpp_cells", "figures", "front_page", "open_lessons"];
  const address = document.currentScript.src;
  let shareScope;

  // One of JupyterLab's own packages.
  async function shared(name) {
    const versions = Object.values(shareScope[name]);
    const factory = await (versions.find((version) => version.loaded) ?? versions[0]).get();
    return factory();
  }

  async function load(name) {
    const { createPlugin } = await import(new URL(`${name}.js`, address));
    return createPlugin(shared);
  }

  (window._JUPYTERLAB ??= {}).tensortrail = {
    init(scope) {
      shareScope = scope;
    },
    async get() {
      const plugins = await Promise.all(PLUGINS.map(load));
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
