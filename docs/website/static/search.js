// Sphinx's search knows words, not phrases, and an error message is made of common words.
// So the known errors that fit the query come first. They are matched by the remedies' patterns,
// and by their words, for a query that is only a part of a message.
if (typeof Search !== "undefined") {
  const words = (text) => ` ${text.toLowerCase().replace(/\W+/g, " ").trim()} `;
  const byWords = Search._performSearch;

  // How well a known error fits, and its advice. Its own words count for more than a pattern.
  const fit = (known, query) => {
    const [asked, own] = [words(query), words(known.words)];
    const isQuoted = asked.includes(own);
    for (const [pattern, advice] of known.patterns) {
      const found = query.match(new RegExp(pattern, "i"));
      if (!found) continue;
      const filled = advice.replace(/\\(\d)/g, (_, group) => found[group] ?? "");
      return { score: found[0].length + (isQuoted ? own.length : 0), advice: filled };
    }
    const isPart = asked.trim().includes(" ") && own.includes(asked);
    return { score: isQuoted ? own.length : Number(isPart), advice: known.advice };
  };

  Search._performSearch = (query, ...rest) => {
    const first = KNOWN_ERRORS.map((known) => ({ ...known, ...fit(known, query) }))
      .filter(({ score }) => score)
      .sort((a, b) => b.score - a.score)
      .map(({ page, title, anchor, words, advice }) => [
        page, title, anchor, `“${words}”: ${advice.replaceAll("`", "")}`, 100, "", "text",
      ]);
    return [...byWords(query, ...rest), ...first.reverse()]; // they are shown from the end
  };

  // The theme has its menus inside the element from which Sphinx takes excerpts. Hints and
  // solutions are folded so that a reader may choose not to see them.
  const LEFT_OUT = ".headerlink, script, style, p:has(a.download), details.fold";
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(LEFT_OUT).forEach((x) => x.remove());
    const section = anchor && page.getElementById(anchor.slice(1));
    return (section || page.querySelector("article.bd-article")).textContent;
  };
}
