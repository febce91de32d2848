// Written by `debriefd hooks install`, and removed by `debriefd hooks uninstall`.
// Tells debriefd when a session is prompted, asks its user and is closed. For OpenCode 1.x and 2.x.
import { spawn } from "node:child_process"

const [program, ...words] = $COMMAND

function run(message) {
  return new Promise((done) => {
    const hook = spawn(program, words, { stdio: ["pipe", "ignore", "ignore"], detached: true, timeout: 5000 })
    hook.on("error", done).on("exit", done)
    hook.stdin.on("error", done).end(JSON.stringify({ agent: "opencode", ...message }))
  }).catch(() => {})
}

function reporter() {
  const parents = new Map()
  const requests = new Map()
  const prompted = new Set()
  let queue = Promise.resolve()

  const top = (id) => (parents.has(id) ? top(parents.get(id)) : id)
  const tell = (step, id, subject) => {
    const message = { step, session: top(id), child: parents.has(id) ? id : "", subject }
    queue = queue.then(() => run(message))
  }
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
      tell("prompted", id)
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
    close: () => Promise.all([...prompted].slice(-5).map((session) => run({ step: "closed", session }))),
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
  async server() {
    const report = reporter()
    return {
      "chat.message": async ({ sessionID }) => report.prompt(sessionID),
      event: async ({ event }) => safely(() => report.event(event.type, event.properties)),
      dispose: report.close,
    }
  },

  // 2.x. Late versions of 1.x call it too, and give it no events.
  async setup(context) {
    if (!context.event) return
    const report = reporter()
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
