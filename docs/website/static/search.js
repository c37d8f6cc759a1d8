// Sphinx's search knows words, not phrases, and an error message is made of common words.
// So the rows of docs/errors.md that fit the query come first.
if (typeof Search !== "undefined") {
  const words = (text) => ` ${text.toLowerCase().replace(/\W+/g, " ").trim()} `;
  const byWords = Search._performSearch;

  Search._performSearch = (query, ...rest) => {
    const asked = words(query);
    const isPhrase = asked.trim().includes(" ");
    const fit = ({ message }) => {
      const known = words(message);
      if (asked.includes(known)) return known.length;
      return isPhrase && known.includes(asked) ? 1 : 0;
    };
    const entries = KNOWN_ERRORS.filter(fit).sort((a, b) => fit(b) - fit(a));
    const first = entries.map(({ page, title, anchor, message, meaning }) => [
      page, title, anchor, `“${message}”: ${meaning}`, 100, "", "text",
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
