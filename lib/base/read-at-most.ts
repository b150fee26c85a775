/** Reads up to `most` bytes and then hangs up, however much more there is. */
export async function readAtMost(
  body: Iterable<Uint8Array> | AsyncIterable<Uint8Array> | null,
  most: number,
): Promise<{ bytes: Buffer; isCut: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > most) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, most)), isCut: size > most };
}
