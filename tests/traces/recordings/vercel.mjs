// The Vercel AI SDK's part of record_spans.py.
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

const { goal, calls } = JSON.parse(process.env.SCRIPT);
const provider = new NodeTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();

let turn = 0;
const model = new MockLanguageModelV3({
  doGenerate: async () => {
    const [toolName, args] = calls[turn++];
    const input = JSON.stringify(args);
    return {
      content: [{ type: "tool-call", toolCallId: `call_${turn}`, toolName, input }],
      finishReason: { unified: "tool-calls" },
      usage: { inputTokens: { total: 10 }, outputTokens: { total: 2 } },
      warnings: [],
    };
  },
});
const taking = (name, execute, more) =>
  tool({ inputSchema: z.object({ [name]: z.string() }), execute, ...more });

await generateText({
  model,
  prompt: goal,
  stopWhen: stepCountIs(calls.length),
  experimental_telemetry: { isEnabled: true },
  tools: {
    weigh: taking("parcel", async () => "2 kg"),
    label: taking("printer", async ({ printer }) => {
      throw new Error(`printer ${printer} is out of paper`);
    }),
    route: taking("depot", async ({ depot }) => `Error: no depot named ${depot}`),
    ship: taking("parcel", async () => "shipped", { needsApproval: true }),
  },
});
await provider.shutdown();
