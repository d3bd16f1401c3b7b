// The npm package replaces this file, since a host's bundler would not find what it fetches.

/** @param {string} name a style sheet's path with no ending */
export async function css(name) {
  return (await fetch(new URL(`${name}.css`, import.meta.url))).text();
}
