// Small tools for drawing. Text only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

/** Equal text is left alone, which keeps a selection and is not announced again. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** An equal value is left alone, which keeps the caret and the undo history. */
export function setValue(field, value) {
  if (field.value !== value) field.value = value;
}

/** Unlike `disabled`, this leaves the focus on the button. Its handler must check for itself. */
export function setAvailable(button, isAvailable) {
  button.ariaDisabled = String(!isAvailable);
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
