// Forewarn's plugin for OpenCode. `forewarn install` writes it, and `forewarn uninstall` removes it.
import { execFile } from "node:child_process"

const HOOK = /* as installed */ {}

export const Forewarn = async ({ client, directory }) => {
  const sessions = new Map()
  // The calls that were let through, until they end; and the notes on those that threw.
  const running = new Map()
  const failed = new Map()
  const toStop = new Set()

  const session = (id) => sessions.get(id) ?? sessions.set(id, {}).get(id)
  const joined = (...texts) => texts.filter(Boolean).join("\n\n")
  const named = ({ sessionID, callID }) => `${sessionID} ${callID}`

  // Whatever goes wrong, the answer is empty and the agent goes on.
  async function send(kind, id, fields) {
    try {
      const { parent, agent } = session(id)
      const event = { hook_event_name: kind, session_id: id, cwd: directory, parent, agent, ...fields }
      const [program, ...words] = HOOK.command
      const printed = await new Promise((resolve) => {
        const { stdin } = execFile(program, words, { timeout: HOOK.timeout }, (_, out) => resolve(out))
        stdin.on("error", () => {}).end(JSON.stringify(event))
      })
      const answer = JSON.parse(printed)
      const message = answer.warning || answer.systemMessage
      if (message) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {})
      return answer
    } catch {
      return {}
    }
  }

  function take(name) {
    const call = running.get(name)
    running.delete(name)
    return call
  }

  // No hook follows a tool that throws, such as an edit that does not apply.
  function report(part) {
    const call = part.type === "tool" && part.state.status === "error" && take(named(part))
    if (call && !part.state.metadata?.interrupted) {
      const fields = { id: part.callID, tool: part.tool, args: call.args, output: part.state.error }
      const answer = send("error", part.sessionID, fields)
      failed.set(part.id, answer.then(({ notes }) => joined(call.notes, notes)))
    }
  }

  return {
    async event({ event: { type, properties } }) {
      if (type === "session.created" && properties.info.parentID) {
        const { id, parentID, agent } = properties.info
        Object.assign(session(id), { parent: parentID, agent })
      } else if (type === "message.part.updated") {
        const { part } = properties
        report(part)
        // Only now, so that the reason for the refusal is kept.
        if (part.state?.status === "error" && toStop.delete(named(part))) {
          client.session.abort({ path: { id: part.sessionID } }).catch(() => {})
        }
      }
    },

    async "chat.message"({ sessionID }, { parts }) {
      const own = session(sessionID)
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const started = await (own.started ??= send("start", sessionID))
      const turn = await send("prompt", sessionID, { prompt: joined(...typed.map((one) => one.text)) })
      own.briefing = turn.briefing ?? own.briefing ?? started.briefing
      own.notes = joined(own.notes, turn.notes)
    },

    // The system prompt outlasts compaction. Some models take only one, so this adds to the last.
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const briefing = sessions.get(sessionID)?.briefing
      if (briefing) system.push(joined(system.pop(), briefing))
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      for (const part of messages.flatMap((message) => message.parts)) {
        report(part)
        const notes = await failed.get(part.id)
        if (notes && !part.state.error.endsWith(notes)) {
          part.state = { ...part.state, error: joined(part.state.error, notes) }
        }
      }
    },

    async "tool.execute.before"(call, { args }) {
      const answer = await send("before", call.sessionID, { id: call.callID, tool: call.tool, args })
      if (answer.stop) toStop.add(named(call))
      if (answer.refusal) throw new Error(answer.refusal)
      running.set(named(call), { args, notes: answer.notes, began: Date.now() })
    },

    async "tool.execute.after"(call, result) {
      const { args = call.args, notes, began } = take(named(call)) ?? {}
      if (!result) return
      // An MCP tool's result comes as its server gave it.
      const isText = typeof result.output === "string"
      const answer = await send("after", call.sessionID, {
        id: call.callID,
        tool: call.tool,
        args,
        output: isText ? result.output : result,
        metadata: { exit: result.metadata?.exit, sessionId: result.metadata?.sessionId },
        milliseconds: Date.now() - began,
      })
      const own = session(call.sessionID)
      const text = joined(own.notes, notes, answer.notes)
      own.notes = ""
      if (text && isText) result.output = joined(result.output, text)
      else if (text) result.content?.push({ type: "text", text })
    },
  }
}
