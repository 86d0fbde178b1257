import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { token } from "../api/http";
import { submitting } from "../lib/forms";
import { useAction } from "../lib/useAction";
import { signIn } from "../state/session";
import { Failure } from "../ui/feedback";
import { Field } from "../ui/layout";

export function SignIn(): VNode {
  const action = useAction();
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = "Sign in · Eventlets";
    input.current?.focus();
  }, []);
  return (
    <main class="gate">
      <form
        class="card stack"
        onSubmit={submitting((field) =>
          action.run(() => signIn(field("token").trim(), field("stays") !== "")),
        )}
      >
        <img src="console/icon.svg" alt="" width={40} height={40} />
        <h1>Sign in to Eventlets</h1>
        <p class="muted">
          {token.value ? "The server no longer takes your token. " : ""}
          Enter the secret of a token that the server was given with <code>--token</code>.
        </p>
        <Field label="Token">
          <input ref={input} name="token" type="password" autocomplete="current-password" required />
        </Field>
        <label class="row">
          <input name="stays" type="checkbox" />
          Stay signed in on this device
        </label>
        <Failure error={action.error} />
        <button class="primary" aria-busy={action.isBusy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
