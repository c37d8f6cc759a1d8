// Edits the %%cpp magics' cells, and a %%write of C++, as C++.

// Up to the end of the magic's line. `// %%cpp` counts, so that Ctrl+/ can undo itself.
const HEADING =
  /^(?:[ \t]*(?:#.*|\/\/.*)?\n)*?[ \t]*(?:\/\/ ?)?%%(?:cpp(?:_module|_header)?|write +\S+\.(?:cpp|h|sycl))(?!\S).*/;
const NOT_CODE = /\/\/.*|\/\*[^]*?\*\/|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'/g;
const AWAITS_ITS_BODY = /^\s*(?:(?:else )?(?:if|for|while)\b.*\)|else)\s*$/;
const INDENT = "  "; // as in the lessons
const PYTHON = []; // nothing on top of the notebook's own language

// The parser would take the options for the start of a statement, so it is shown a comment.
function withHeadingAsComment(input) {
  const text = input
    .read(0, input.length)
    .replace(HEADING, (heading) => heading.replace(/^.+/gm, asComment));
  return {
    length: text.length,
    lineChunks: false,
    chunk: (from) => text.slice(from),
    read: (from, to) => text.slice(from, to),
  };
}

function asComment(line) {
  return line.length < 2 ? " " : "//".padEnd(line.length);
}

// By counting brackets, since the parser loses a block that has no `}` yet.
function indentation(context, position) {
  const lines = context.state
    .sliceDoc(0, position)
    .replace(HEADING, "")
    .replace(NOT_CODE, (text) => text.replace(/./g, " "))
    .split("\n");
  const open = []; // for each open bracket, the column at which its statement starts
  for (const line of lines) {
    let column = context.countColumn(line, line.search(/\S|$/));
    for (const character of line) {
      if ("{([".includes(character)) open.push(column);
      else if ("})]".includes(character)) column = open.pop() ?? 0;
    }
  }
  const next = context.textAfterPos(position).trimStart();
  if (/^[})\]]/.test(next)) return open.at(-1) ?? 0;
  const inBlock = open.length ? open.at(-1) + context.unit : 0;
  const isBody = AWAITS_ITS_BODY.test(lines.at(-1) || (lines.at(-2) ?? "")) && next[0] !== "{";
  return inBlock + (isBody ? context.unit : 0);
}

export async function createPlugin(shared) {
  const [lab, syntax, { Compartment, Prec }, { ViewPlugin }, { Parser }] =
    await Promise.all(
      [
        "@jupyterlab/codemirror",
        "@codemirror/language",
        "@codemirror/state",
        "@codemirror/view",
        "@lezer/common",
      ].map(shared),
    );

  async function loadCpp(languages) {
    const { language } = (await languages.getLanguage("text/x-c++src")).support;
    class CellParser extends Parser {
      createParse(input, fragments, ranges) {
        return language.parser.createParse(withHeadingAsComment(input), fragments, ranges);
      }
    }
    return [
      new syntax.Language(language.data, new CellParser(), [], "cpp"),
      syntax.indentService.of(indentation),
      syntax.indentUnit.of(INDENT),
    ];
  }

  // It outranks the language of the cell's mime type, which JupyterLab resets with each kernel.
  function followTheMagic(cpp) {
    const slot = new Compartment();
    const watcher = ViewPlugin.define((view) => {
      async function choose() {
        const loaded = await cpp; // this also waits out the update, which must not dispatch
        const wanted = HEADING.test(view.state.doc.toString()) ? loaded : PYTHON;
        if (slot.get(view.state) !== wanted) view.dispatch({ effects: slot.reconfigure(wanted) });
      }
      choose();
      return { update: (update) => update.docChanged && choose() };
    });
    return [Prec.highest(slot.of(PYTHON)), watcher];
  }

  return {
    id: "tensortrail:cpp-cells",
    description: "Edits C++ cells as C++.",
    autoStart: true,
    requires: [lab.IEditorExtensionRegistry, lab.IEditorLanguageRegistry],
    activate(_app, extensions, languages) {
      const cpp = loadCpp(languages);
      extensions.addExtension({
        name: "tensortrail-cpp-cells",
        factory: ({ model }) =>
          model.type === "code"
            ? lab.EditorExtensionRegistry.createImmutableExtension(followTheMagic(cpp))
            : null,
      });
    },
  };
}
