// Renews the front page when the learner turns back to its tab, and follows its link to an exercise.

const CELL = "front-page";

async function renew({ context }, contents) {
  await context.ready;
  const { model } = context;
  const cell = [...model.cells].find(({ id }) => id === CELL);
  if (!cell?.outputs) return;
  const { content } = await contents.get(context.path);
  const outputs = content.cells.find(({ id }) => id === CELL)?.outputs;
  if (!outputs) return;
  const { dirty } = model;
  cell.outputs.fromJSON(outputs);
  model.dirty = dirty; // it is nothing of the learner's, so closing need not ask about it
}

// JupyterLab scrolls to a linked cell once, and the cells above it go on changing their height as
// they are drawn. So this holds it at the top, until the learner does anything.
async function holdInView({ context, content }, id) {
  await context.ready;
  const watcher = new ResizeObserver(() =>
    content.widgets.find(({ model }) => model.id === id)?.node.scrollIntoView(),
  );
  watcher.observe(content.viewportNode);
  for (const action of ["wheel", "pointerdown", "keydown"]) {
    document.addEventListener(action, () => watcher.disconnect(), { capture: true, once: true });
  }
}

export async function createPlugin(shared) {
  const { INotebookTracker } = await shared("@jupyterlab/notebook");
  return {
    id: "tensortrail:front-page",
    description: "Keeps the front page up to date.",
    autoStart: true,
    requires: [INotebookTracker],
    activate(app, notebooks) {
      notebooks.currentChanged.connect((_, panel) => {
        if (panel) renew(panel, app.serviceManager.contents);
      });
      app.commands.commandExecuted.connect(async (_, { id, args, result }) => {
        const cell = id === "rendermime:handle-local-link" && /^#cell-id=(.+)/.exec(args.id ?? "");
        if (!cell) return;
        await result;
        const panel = notebooks.find(({ context }) => context.path === args.path);
        if (panel) holdInView(panel, cell[1]);
      });
    },
  };
}
