import type { Finding } from "../../api/types";

/** The id of the element that a finding is about, with which it starts. */
export const subjectOf = ({ message }: Finding): string | undefined =>
  (/^the [a-z ]+ '.*?' \((\S+)\) /.exec(message) ?? /^the (?:[a-z]+ )+?(\S*[^a-z ]\S*) /.exec(message))?.[1];
