/** @file Sign-in screen. The API key is exchanged for a session cookie and is never stored by the page. */

import { createElement, createField, createForm, createHint } from "./dom.js";
import { createCardScreen } from "./layout.js";
import { signIn } from "./session.js";

export function createSignInScreen() {
  const keyInput = createElement("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  const errorText = createElement("p.error-text", { role: "alert" });

  async function submitKey() {
    try {
      if (await signIn(keyInput.value.trim())) return;
      errorText.textContent = "The key is right, but this browser blocks the cookie that keeps you signed in.";
    } catch (error) {
      errorText.textContent = error.status === 401 ? "That is not this service's key." : error.message;
      keyInput.select();
    }
  }

  const hint = createHint(
    "Open the link that “pianoscript serve” printed, or paste the key. ",
    "It is in the file api-key in the data directory, unless PIANOSCRIPT_API_KEY is set.",
  );
  const controls = [createField("Key", keyInput), errorText, createElement("button.primary", "Sign in")];
  return createCardScreen("Sign in", hint, createForm("form.stack", submitKey, controls));
}
