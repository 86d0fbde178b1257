import { CircleAlert, CircleCheck, X } from "lucide-preact";
import type { VNode } from "preact";

import { dismiss, notices } from "../state/notices";

export function Notices(): VNode {
  return (
    <div class="notices" role="status">
      {notices.value.map((notice, index) => (
        <div key={index} class={`notice ${notice.isFailure ? "bad" : "good"}`}>
          {notice.isFailure ? <CircleAlert /> : <CircleCheck />}
          <span>{notice.text}</span>
          <button class="quiet icon" aria-label="Dismiss" onClick={() => dismiss(notice)}>
            <X />
          </button>
        </div>
      ))}
    </div>
  );
}
