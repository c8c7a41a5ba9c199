// Client-side behavior, which must keep working while the server is unreachable.
// page.py defines maxUploadBytes. A control's id is "<form name>-<keyword>".

const getFormName = (controlId) => controlId.split("-")[0];

// Files are identified by their path, and all empty values are equal.
const serializeValue = (value) =>
  JSON.stringify(value, (key, item) => item?.path ?? (item || null));

const haveEqualValues = (first, second) =>
  first.map(serializeValue).join() === second.map(serializeValue).join();

const buildUpdate = (properties) => ({ __type__: "update", ...properties });

const MAX_SAVED_INPUTS = 20;
const MAX_SETTING_LENGTH = 40;

// Format an active setting, as in "Label map: PER=person". A checkbox needs only its label.
function formatSetting(label, value) {
  if (value === true) return label;
  const text = [value].flat().map((item) => item.orig_name ?? item).join(", ").trim();
  const isTruncated = text.length > MAX_SETTING_LENGTH;
  return `${label}: ${text.slice(0, MAX_SETTING_LENGTH)}${isTruncated ? "…" : ""}`;
}

const isActiveValue = (value) =>
  [value].flat().some((item) => item && !["", "automatic"].includes(String(item).trim()));

window.seqmm = {
  // The serialized value of each control, by control id.
  currentValues: {},
  // [control id, serialized value] pairs of the latest request and response, by form name.
  requestedValues: {},
  renderedValues: {},
  // The form's values for each example of the "Try it" tab.
  lessonValues: [],
  // The user's own values that examples have replaced, oldest first.
  savedInputs: [],
  // Whether the controls of the Hub tab have been submitted with the current dataset name.
  isDatasetSubmitted: false,

  // Gradio reloads the page after a lost connection, so values are kept in sessionStorage.
  saveValues(ids, values) {
    try {
      ids.forEach((id, index) => {
        sessionStorage[id] = JSON.stringify(values[index]);
      });
    } catch {
      // The browser has disabled storage.
    }
  },

  loadValues(ids, defaults) {
    try {
      return ids.map((id, index) =>
        id in sessionStorage ? JSON.parse(sessionStorage[id]) : defaults[index]);
    } catch {
      return defaults;
    }
  },

  trackValues(ids, values) {
    this.saveValues(ids, values);
    ids.forEach((id, index) => {
      this.currentValues[id] = serializeValue(values[index]);
    });
    this.updateStaleFlag(getFormName(ids[0]));
  },

  // Track the values, and return an update of the accordion that lists the active `settings`.
  trackForm(ids, title, settings, values) {
    this.trackValues(ids, values.slice(0, ids.length));
    const descriptions = [];
    for (const { id, label } of settings) {
      const value = values[ids.indexOf(id)];
      if (isActiveValue(value)) descriptions.push(formatSetting(label, value));
    }
    const label = descriptions.length ? `${title} (${descriptions.join("; ")})` : title;
    return [buildUpdate({ label })];
  },

  recordRequest(ids, values) {
    this.trackValues(ids, values);
    if (getFormName(ids[0]) === "hub") this.setDatasetSubmitted(true);
    this.requestedValues[getFormName(ids[0])] = ids.map((id) => [id, this.currentValues[id]]);
    return values;
  },

  recordResponse(formName) {
    this.renderedValues[formName] = this.requestedValues[formName];
    this.updateStaleFlag(formName);
  },

  // A result is stale if any control differs from the values that it was computed from.
  updateStaleFlag(formName) {
    const renderedValues = this.renderedValues[formName] ?? [];
    const isStale = renderedValues.some(([id, value]) => this.currentValues[id] !== value);
    document.body.toggleAttribute(`data-stale-${formName}`, isStale);
  },

  // Scroll only as far as necessary. style.css sets how much of the result must be visible.
  revealResult(formName) {
    const resultStart = document.querySelector(`.result-start[id^=${formName}-]`);
    // Gradio renders an update in the next frame.
    requestAnimationFrame(() => requestAnimationFrame(() =>
      resultStart.scrollIntoView({ block: "nearest" })));
  },

  setDatasetSubmitted(isSubmitted) {
    this.isDatasetSubmitted = isSubmitted;
    this.saveValues(["isDatasetSubmitted"], [isSubmitted]);
  },

  // Return `resets` at the first edit of a submitted name, so that settings which were entered for
  // the new name remain. A reload also changes the name, but does not focus it.
  resetForNewDataset(resets) {
    if (!this.isDatasetSubmitted || !document.querySelector("#hub-dataset:focus-within")) return [];
    const submittedName = new Map(this.requestedValues.hub).get("hub-dataset");
    // Gradio can emit the change event of a name after the event that submits it.
    if (submittedName === this.currentValues["hub-dataset"]) return [];
    this.setDatasetSubmitted(false);
    return resets;
  },

  // The next four methods return an update of the "Restore my input" button.
  initializeLessons(lessonValues) {
    this.lessonValues = lessonValues;
    const [savedInputs] = this.loadValues(["savedInputs"], [[]]);
    return [this.setSavedInputs(savedInputs)];
  },

  loadLesson(lessonIndex, values) {
    const savedInputs = [...this.savedInputs, ...this.selectUnsavedInput(values)];
    this.revealResult("try");
    return [this.setSavedInputs(savedInputs), ...this.lessonValues[lessonIndex]];
  },

  // The current input becomes the oldest, so that repeated clicks cycle through all inputs.
  restoreInput(values) {
    const savedInputs = [...this.selectUnsavedInput(values), ...this.savedInputs];
    const restoredValues = savedInputs.pop();
    return [this.setSavedInputs(savedInputs), ...restoredValues];
  },

  setSavedInputs(savedInputs) {
    this.savedInputs = savedInputs.slice(-MAX_SAVED_INPUTS);
    this.saveValues(["savedInputs"], [this.savedInputs]);
    return buildUpdate({ visible: savedInputs.length > 0 });
  },

  // Return a list with the form's values, or an empty list if they are an example or are saved.
  selectUnsavedInput(values) {
    // Gradio appends the values of a listener's outputs to those of its inputs.
    const input = values.slice(0, this.lessonValues[0].length);
    const knownInputs = [...this.lessonValues, ...this.savedInputs];
    return knownInputs.some((knownInput) => haveEqualValues(knownInput, input)) ? [] : [input];
  },
};

[seqmm.lastTab] = seqmm.loadValues(["tab"], ["Try it"]);
[seqmm.isDatasetSubmitted] = seqmm.loadValues(["isDatasetSubmitted"], [false]);

// Gradio calls no listener while the connection is lost.
function trackTextboxInput({ target }) {
  const textbox = target.closest(".form-textbox");
  if (textbox) seqmm.trackValues([textbox.id], [target.value]);
}

// navigator.clipboard is unavailable without HTTPS, and requires a permission in an iframe.
function copyCodeSnippet({ target }) {
  if (!target.matches(".copy")) return;
  getSelection().selectAllChildren(target.parentNode.nextSibling);
  target.textContent = document.execCommand("copy") ? "Copied" : "Selected";
}

// Gradio opens a dropdown's list on any key, including the Tab that moves the focus away.
function keepDropdownClosedOnTab(event) {
  if (event.key !== "Tab" || event.target.role !== "combobox") return;
  event.stopPropagation();
  for (const list of document.querySelectorAll("[role=listbox]")) list.tabIndex = -1;
}

// Gradio would upload the whole file, show its error briefly, and then cover the upload box.
function rejectOversizedUpload(event) {
  const files = [...((event.dataTransfer ?? event.target).files ?? [])];
  const uploadBox = event.target.closest?.(".upload");
  if (!uploadBox || !files.length) return;
  document.getElementById("oversized")?.remove();
  const oversizedFile = files.find((file) => file.size > maxUploadBytes);
  if (!oversizedFile) return;

  const message = Object.assign(document.createElement("p"), {
    id: "oversized",
    className: "error-message",
    role: "alert",
    textContent: `${oversizedFile.name} exceeds ${maxUploadBytes / 2 ** 20} MB,`
      + " so no file was added. For larger files, use the command line.",
  });
  uploadBox.append(message);
  message.scrollIntoView({ block: "nearest" });
  event.preventDefault();
  event.stopPropagation();
  if (event.type === "change") event.target.value = "";
}

addEventListener("input", trackTextboxInput);
addEventListener("click", copyCodeSnippet);
addEventListener("keydown", keepDropdownClosedOnTab, { capture: true });
addEventListener("change", rejectOversizedUpload, { capture: true });
addEventListener("drop", rejectOversizedUpload, { capture: true });
