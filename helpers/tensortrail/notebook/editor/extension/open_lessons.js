// Saves a lesson whose file has changed since it was opened, by an update or in another tab.
// JupyterLab would ask which version to drop. This keeps the file's, with this tab's typing in it.

const BOTH_CHANGED =
  "> **This cell changed on the disk while you were editing it.** That version is above, and " +
  "yours is below. Compare them, and delete the one that you do not want, and this note.";

const text = (cell) => [cell.source].flat().join("");
const sources = (notebook) => new Map(notebook.cells.map((cell) => [cell.id, text(cell)]));
// An answer cell's id ends in its exercise and part, which an update does not change.
const exercisePart = (cell) => /^tt-\w{8}-(\w+-\d)/.exec(cell.id)?.[1];
// Before format 4.5, cells have no ids by which to follow them.
const isCourses = ({ metadata, cells, nbformat_minor }) =>
  nbformat_minor >= 5 && (metadata.tensortrail?.edition || cells[0]?.id === "front-page");

// Where `cell` is in the file. An update renames a cell that it keeps as the learner's own.
function placeOf(cell, before, file, own) {
  const part = exercisePart(cell);
  const tests = [
    (other) => other.id === cell.id,
    (other) => !own.has(other.id) && text(other) === (before ?? text(cell)),
    (other) => part && exercisePart(other) === part,
  ];
  return tests.map((test) => file.findIndex(test)).find((index) => index >= 0) ?? -1;
}

// The file's cells, and among them whatever this tab has that it did not have when it last saved.
export function combine(saved, tab, file) {
  const own = new Set(tab.map((cell) => cell.id));
  const cells = [...file];
  let next = 0; // the place after the last cell of this tab's that was found
  let pending = []; // cells that are new in this tab, and wait to see what they are above
  for (const cell of tab) {
    const before = saved.get(cell.id);
    const at = placeOf(cell, before, cells, own);
    const other = cells[at];
    const isTyped = text(cell) !== before;
    const { id, ...asNew } = cell;
    if (!other) {
      if (isTyped) pending.push(before === undefined ? cell : asNew);
      continue;
    }
    // What was split off an answer must stay with it, below any new starting point.
    const first = pending.findIndex(({ metadata }) => isHalfOf(metadata, cell));
    const halves = first < 0 ? [] : pending.splice(first);
    let result = [other];
    if (other.cell_type === cell.cell_type && [before, text(cell)].includes(text(other))) {
      const outputs = cell.outputs?.length || isTyped ? cell : {};
      const metadata = { ...other.metadata, ...outputs.metadata };
      result = [...halves, { ...other, ...outputs, id: other.id, metadata }];
    } else if (isTyped || halves.length) {
      const note = { cell_type: "markdown", metadata: {}, source: BOTH_CHANGED };
      result = [other, note, ...halves, asNew];
    }
    cells.splice(at, 1, ...result);
    cells.splice(next > at ? next + result.length - 1 : next, 0, ...pending);
    next = cells.indexOf(result.at(-1)) + 1;
    pending = [];
  }
  cells.splice(next, 0, ...pending);
  return cells;
}

function isHalfOf(metadata, answer) {
  return metadata.tensortrail && metadata.tensortrail === answer.metadata.tensortrail;
}

function guard({ context }, contents, tell) {
  const { model } = context;
  const [load, save] = [model.fromJSON.bind(model), context.save.bind(context)];
  let saved = sources(model.toJSON());
  let saving = Promise.resolve();
  let isSaving = false;

  // Outside a save, a reload is one that the learner asked for, and means to drop their changes.
  model.fromJSON = (file) => {
    const cells = isSaving ? combine(saved, model.toJSON().cells, file.cells) : file.cells;
    saved = sources(file);
    load({ ...file, cells });
  };

  let sent;
  context.saveState.connect((_, state) => {
    if (state === "started") sent = sources(model.toJSON());
    if (state === "completed") saved = sent;
  });

  async function combineAndSave() {
    isSaving = true;
    try {
      const file = await contents.get(context.path, { content: false, hash: true });
      if (file.hash !== context.contentsModel.hash) {
        await context.revert();
        model.dirty = true;
        tell(context.path);
      }
    } catch {
      // It is gone or damaged, and JupyterLab knows what to ask.
    }
    try {
      await save();
    } finally {
      isSaving = false;
    }
  }
  context.save = () => (saving = saving.then(combineAndSave, combineAndSave));
}

export async function createPlugin(shared) {
  const [{ INotebookTracker }, { Dialog, showDialog }] = await Promise.all(
    ["@jupyterlab/notebook", "@jupyterlab/apputils"].map(shared),
  );
  // A dialog, since the cursor has left its cell, and further keys would be taken for commands.
  const tell = (path) =>
    showDialog({
      title: "This notebook had changed on the disk",
      body: `${path} was updated, or saved in another tab. It now has those changes and yours.`,
      buttons: [Dialog.okButton()],
    });
  return {
    id: "tensortrail:open-lessons",
    description: "Keeps both an update and unsaved work.",
    autoStart: true,
    requires: [INotebookTracker],
    activate(app, notebooks) {
      const guarded = new WeakSet(); // two views of a notebook share its context
      notebooks.widgetAdded.connect(async (_, panel) => {
        await panel.context.ready;
        if (guarded.has(panel.context) || !isCourses(panel.context.model.toJSON())) return;
        guarded.add(panel.context);
        guard(panel, app.serviceManager.contents, tell);
      });
    },
  };
}
