// Written by `debriefd hooks install`, and removed by `debriefd hooks uninstall`.
// Tells debriefd when a session is prompted, asks its user and is closed, enforces its guards,
// and adds its reminders to a call's result. For OpenCode 1.x and 2.x.
import { spawn } from "node:child_process"

const [program, ...words] = $COMMAND

const GUARDED = new Set(["bash", "shell", "edit", "multiedit", "write", "patch", "apply_patch"])

// Gives the hook's answer, which is empty if anything went wrong.
function run(message) {
  return new Promise((done) => {
    const hook = spawn(program, words, { stdio: ["pipe", "pipe", "ignore"], detached: true, timeout: 5000 })
    let answer = ""
    hook.stdout.on("data", (chunk) => (answer += chunk))
    hook.on("error", () => done("")).on("close", () => done(answer))
    hook.stdin.on("error", () => done("")).end(JSON.stringify({ agent: "opencode", ...message }))
  })
    .then(JSON.parse)
    .catch(() => ({}))
}

function reporter(cwd) {
  const parents = new Map()
  const requests = new Map()
  const prompted = new Set()
  const refused = new Set()
  const warnings = new Map()
  let queue = Promise.resolve()

  const top = (id) => (parents.has(id) ? top(parents.get(id)) : id)
  const tell = (step, id, subject, more) => {
    const message = { step, session: top(id), child: parents.has(id) ? id : "", subject, cwd, ...more }
    return (queue = queue.then(() => run(message)))
  }
  const keep = (id, text) => text && warnings.set(id, `${warnings.get(id) ?? ""}\n\n${text}`)
  const ask = (request, subject) => {
    requests.set(request.id, [request.sessionID, subject])
    tell("asked", request.sessionID, subject)
  }
  const answer = (id) => {
    if (requests.has(id)) tell("answered", ...requests.get(id))
    requests.delete(id)
  }

  return {
    prompt(id) {
      if (parents.has(id)) return
      prompted.delete(id)
      prompted.add(id)
      tell("prompted", id).then((answer) => keep(id, answer.tell))
    },
    start: (id) => parents.has(id) || tell("started", id),
    // Throws if a guard refuses the call. With the event "may-ask", gives the reason to ask the user, if any.
    async beforeCall(id, tool, input, event) {
      if (!GUARDED.has(tool)) return
      const answer = await tell("call-begins", id, "", { tool, input, event })
      if (answer.refuse) throw new Error(answer.refuse)
      keep(id, answer.tell)
      return answer.ask
    },
    // Gives the warnings and the advice to add to the call's result.
    async afterCall(id, tool, input, output, { exit, timeout, signal, background, status } = {}) {
      const job = background || status === "running" ? "" : undefined
      // A command that was killed has no exit code.
      const failed = Boolean(exit || exit === null || timeout || signal)
      const ending = { output: output.slice(-30000), failed, job }
      if (GUARDED.has(tool)) keep(id, (await tell("call-ended", id, "", { tool, input, ...ending })).tell)
      const text = warnings.get(id) ?? ""
      warnings.delete(id)
      return text
    },
    // The same for a call that ended in an error. It may never have run, so its input is left out.
    async afterError(id, error) {
      if (error.includes("[debriefd guard ")) return ""
      const answer = await tell("call-ended", id, "", { error: error.slice(-30000), failed: true })
      return answer.tell ? `\n\n${answer.tell}` : ""
    },
    // Gives the reason why the agent must go on, if there is one.
    async atStop(id) {
      if (parents.has(id)) return
      const { refuse } = await tell("stops", id, "", { again: refused.delete(id) })
      if (refuse) refused.add(id)
      return refuse
    },
    event(type, data) {
      if (type === "session.created" || type === "session.updated") {
        const parent = (data.info ?? data).parentID
        if (parent) parents.set(data.sessionID ?? data.info.id, parent)
      } else if (type === "permission.asked") {
        const [tool, targets] = [data.permission ?? data.action, data.patterns ?? data.resources]
        const isShell = tool === "bash" || tool === "shell"
        ask(data, isShell ? (data.metadata?.command ?? targets.join("; ")) : [tool, ...targets].join(" "))
      } else if (type === "question.asked") {
        ask(data, data.questions.map((each) => each.question).join(" "))
      } else if (type === "form.created") {
        ask(data.form, data.form.fields?.[0]?.description ?? data.form.title)
      } else if (/^(permission|question|form)\.(replied|rejected|cancelled)$/.test(type)) {
        answer(data.requestID ?? data.id)
      }
    },
    // OpenCode is about to exit, so these do not queue. Older sessions have nothing left to tell.
    close: () => Promise.all([...prompted].slice(-5).map((session) => run({ step: "closed", session, cwd }))),
  }
}

function safely(action) {
  try {
    action()
  } catch {} // An event of a form that we do not know must not trouble the agent.
}

export default {
  id: "debriefd",

  // 1.x
  async server({ client, directory }) {
    const report = reporter(directory)
    const finished = new Map()
    const added = new Map()
    // It has no hook at a stop, so the agent is set going again, with the model and the agent that it had.
    const follow = async ({ type, properties: { info, sessionID } }) => {
      if (type === "session.created") {
        report.start(info.id)
      } else if (type === "message.updated" && info.role === "assistant") {
        finished.set(info.sessionID, info.finish === "stop" && !info.error && info)
      } else if (type === "session.idle" && finished.get(sessionID)) {
        const { agent, providerID, modelID } = finished.get(sessionID)
        finished.delete(sessionID)
        const text = await report.atStop(sessionID)
        const body = { agent, model: { providerID, modelID }, parts: [{ type: "text", text }] }
        if (text) await client.session.promptAsync({ path: { id: sessionID }, body })
      }
    }
    return {
      "tool.execute.before": ({ sessionID, tool }, { args }) => report.beforeCall(sessionID, tool, args),
      "tool.execute.after": async ({ sessionID, tool, args }, result) => {
        if (typeof result?.output !== "string") return
        result.output += await report.afterCall(sessionID, tool, args, result.output, result.metadata ?? {})
      },
      // A tool's error skips that hook. What is added here is not stored, so it is added at every request.
      "experimental.chat.messages.transform": async (_, { messages }) => {
        for (const message of messages) {
          for (const part of message.parts.filter((each) => each.state?.status === "error")) {
            if (message === messages.at(-1) && !added.has(part.id))
              added.set(part.id, await report.afterError(part.sessionID, String(part.state.error)))
            if (added.get(part.id)) part.state = { ...part.state, error: part.state.error + added.get(part.id) }
          }
        }
      },
      "chat.message": async ({ sessionID }) => report.prompt(sessionID),
      event: async ({ event }) => {
        safely(() => report.event(event.type, event.properties))
        follow(event).catch(() => {})
      },
      dispose: report.close,
    }
  },

  // 2.x. Late versions of 1.x call it too, and give it no events.
  async setup(context) {
    if (!context.event) return
    const report = reporter(context.location.directory)
    // The plugin can be loaded after its first session was created.
    await context.session.hook("context", ({ sessionID, messages }) =>
      safely(() => messages.some((each) => each.role === "assistant") || report.start(sessionID)),
    )
    const questions = new Map()
    await context.tool.hook("execute.before", async (call) => {
      const reason = await report.beforeCall(call.sessionID, call.tool, call.input, "may-ask")
      if (reason) questions.set(call.id, reason)
    })
    await context.permission.hook("evaluate", (request) => {
      const message = questions.get(request.source?.id)
      if (message && request.effect !== "deny") Object.assign(request, { effect: "ask", message })
    })
    await context.tool.hook("execute.after", async (call) => {
      questions.delete(call.id)
      try {
        if (call.status === "error") {
          const { message, error: cause } = call.error
          if (/permission|reject|declin/i.test(cause?._tag ?? "")) return
          // The model is given the cause's own message, so the new error has no cause.
          const text = await report.afterError(call.sessionID, message)
          if (text) call.error = new call.error.constructor({ message: message + text })
          return
        }
        const { content, metadata } = call.result
        const parts = typeof content === "string" ? [{ type: "text", text: content }] : (content ?? [])
        const output = parts.map((part) => part.text ?? "").join("\n")
        const text = await report.afterCall(call.sessionID, call.tool, call.input, output, metadata ?? {})
        if (text) call.result = { ...call.result, content: [...parts, { type: "text", text }] }
      } catch {} // A result of a form that we do not know is left as it is.
    })
    await context.session.hook("experimental.idle", async ({ sessionID, background }) => {
      const text = !background?.some((job) => job.kind === "subagent") && (await report.atStop(sessionID))
      if (text) await context.session.synthetic({ sessionID, text })
    })
    const stop = new AbortController()
    let closing
    const follow = async () => {
      for await (const { type, data, location } of context.event.subscribe({ signal: stop.signal })) {
        // One server has a copy of the plugin for each folder.
        if (location?.directory !== context.location.directory) continue
        if (type === "session.inbox.delivered") report.prompt(data.sessionID)
        else if (type === "location.shutdown") closing = report.close()
        else safely(() => report.event(type, data))
      }
    }
    follow().catch(() => {})
    return async () => {
      stop.abort()
      await closing
    }
  },
}
