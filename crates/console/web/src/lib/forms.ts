/** A handler that keeps the browser from submitting, and hands over the form's fields as text. */
export function submitting(handle: (field: (name: string) => string) => void): (event: SubmitEvent) => void {
  return (event) => {
    event.preventDefault();
    const data = new FormData(event.currentTarget as HTMLFormElement);
    handle((name) => (data.get(name) as string | null) ?? "");
  };
}

/** For inputs that take code or keys. */
export const VERBATIM = {
  autocomplete: "off",
  autocapitalize: "off",
  autocorrect: "off",
  spellcheck: false,
} as const;
