// Prints schemas that Zod writes, under two drafts, each with a value.
const { z } = require("zod");

const Cat = z.object({ kind: z.literal("cat"), lives: z.int().min(0).max(9).optional() });
const Dog = z.object({ kind: z.literal("dog"), tricks: z.record(z.string(), z.number()) });
const Owner = z.object({
  email: z.email().describe("At work."),
  nickname: z.string().nullish(),
  born: z.iso.date(),
  size: z.enum(["small", "large"]).optional(),
  pets: z.array(z.discriminatedUnion("kind", [Cat, Dog])).min(2),
  code: z.union([z.int(), z.string()]),
  place: z.tuple([z.number(), z.string()]),
  extra: z.record(z.string(), z.unknown()),
});
const Folder = z.object({
  name: z.string(),
  get children() {
    return z.array(Folder).optional();
  },
});
const pets = [{ kind: "cat" }, { kind: "dog", tricks: { sit: 2 } }];
const values = [
  [Owner, { email: "zoe@example.org", born: "1990-03-01", pets, code: "7", place: [1.5, "north"], extra: { a: [null] } }],
  [Folder, { name: "a", children: [{ name: "b" }] }],
];
const cases = ["draft-2020-12", "draft-7"].flatMap((target) =>
  values.map(([type, value]) => ({ schema: z.toJSONSchema(type, { target }), value: type.parse(value) })),
);
console.log(JSON.stringify(cases));
