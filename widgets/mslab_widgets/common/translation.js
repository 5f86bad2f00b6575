// Text in the user's language: the page's half of translation.py. Babel finds the calls.

const GIVEN = {}; // frontend.py fills it in. English has no messages, and no rule for plurals.

export const LANGUAGE = GIVEN.language ?? "en";
export const FALLBACK_FONTS = GIVEN.fonts; // for Chinese characters, at the end of a list of fonts

const translated = (text) => (Object.hasOwn(GIVEN.messages ?? {}, text) ? GIVEN.messages[text] : undefined);

function filledIn(text, values) {
  const written = (value) => (typeof value === "number" ? value.toLocaleString("en") : value);
  return values ? text.replace(/\{(\w+)\}/g, (_, name) => written(values[name])) : text;
}

/** `text` with `values` in its {placeholders}. A script is made for one language, so constants may use this too. */
export function tr(text, values) {
  return filledIn(translated(text) ?? text, values);
}

/** Likewise, in the form that suits `count`, which fills the placeholder {count}. */
export function trCount(one, many, count, values) {
  const text = translated(one)?.[Number(GIVEN.plural(count))] ?? (count === 1 ? one : many);
  return filledIn(text, { count, ...values });
}

/** Marks a value that code uses too, for `tr` to translate where it is shown. */
export function trLater(text) {
  return text;
}

/** Those that are not empty, one after the other. Not every language puts a space between. */
export function sentences(...parts) {
  return parts.filter(Boolean).reduce((sentence, next) => (sentence ? tr("{sentence} {next}", { sentence, next }) : next), "");
}
