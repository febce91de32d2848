// Written by `debriefd hooks install`, and removed by `debriefd hooks uninstall`.
// Adds debriefd's reminders and warnings to a call's result. It asks in the form that command hooks use.
import { execFile } from "node:child_process"

const [program, ...words] = $COMMAND

// Gives what the hook has to tell, which is nothing if anything went wrong.
function run(request) {
  return new Promise((done) => {
    const hook = execFile(program, words, { timeout: 5000 }, (_, answer) => done(answer))
    hook.stdin.on("error", () => done("")).end(JSON.stringify(request))
  })
    .then((answer) => JSON.parse(answer).hookSpecificOutput.additionalContext)
    .catch(() => "")
}

export default function (pi) {
  pi.on("tool_result", async ({ toolName, input, content, isError }, context) => {
    const isShell = toolName === "bash"
    if (!isShell && !isError) return
    const output = content.map((part) => part.text ?? "").join("\n")
    const text = await run({
      session_id: context.sessionManager.getSessionId(),
      cwd: context.cwd,
      hook_event_name: isError ? "PostToolUseFailure" : "PostToolUse",
      tool_name: isShell ? "Bash" : toolName,
      tool_input: isShell ? input : {},
      [isError ? "error" : "tool_response"]: output.slice(-30000),
    })
    // It goes in a message of its own, so that the transcript has the result as the tool gave it.
    if (text) pi.sendMessage({ customType: "debriefd", content: text, display: true }, { deliverAs: "steer" })
  })
}
