// Gives each figure its text twin as its `alt`, which JupyterLab leaves empty.

const PICTURES = ["image/svg+xml", "image/png"];

function described(renderer) {
  const render = renderer.renderModel.bind(renderer);
  renderer.renderModel = async (model, ...rest) => {
    await render(model, ...rest);
    const image = renderer.node.querySelector("img");
    if (image && !image.alt) image.alt = model.data["text/plain"] ?? "";
  };
  return renderer;
}

export async function createPlugin(shared) {
  const { IRenderMimeRegistry } = await shared("@jupyterlab/rendermime");
  return {
    id: "tensortrail:figures",
    description: "Describes figures to screen readers.",
    autoStart: true,
    requires: [IRenderMimeRegistry],
    activate(_app, registry) {
      for (const type of PICTURES) {
        const factory = registry.getFactory(type);
        const createRenderer = (options) => described(factory.createRenderer(options));
        registry.addFactory({ ...factory, mimeTypes: [type], createRenderer }, registry.getRank(type));
      }
    },
  };
}
