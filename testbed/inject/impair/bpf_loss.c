/* Loses and duplicates the frames that leave one device, by a seeded random stream.
 *
 * It holds no frame, so it adds no delay, and a detector's reply still comes back within its round.
 * Control frames have a stream of their own, so a detector does not change which packets are lost.
 */

#include "bpf.h"

enum { CODEWORD_BITS = 5120, MOST_CODEWORDS = 16, CONTROL_ETHERTYPE = 0x88b5 };

/* Chances are out of 2^63. */
struct settings {
	u64 data_stream, control_stream, in_burst;
	u64 loss, loss_in_burst, burst_begins, burst_ends, codeword_loss, duplicate;
	u64 far_ifindex;
};

MAP(settings);

INLINE u64 next_random(u64 *stream) /* SplitMix64 */
{
	u64 z = *stream += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31) >> 1;
}

INLINE int touches_a_bad_codeword(struct settings *s, u64 *stream, u64 frame_bytes)
{
	u64 last_bit = next_random(stream) % CODEWORD_BITS + 8 * frame_bytes - 1;

#pragma unroll
	for (u64 n = 0; n < MOST_CODEWORDS; n++)
		if (n * CODEWORD_BITS <= last_bit && next_random(stream) < s->codeword_loss)
			return 1;
	return 0;
}

PROGRAM("loss") int loss(struct __sk_buff *skb)
{
	u32 only = 0;
	struct settings *s = map_lookup(&settings, &only);

	if (!s)
		return PASS;
	u64 *stream = skb->protocol == wire16(CONTROL_ETHERTYPE) ? &s->control_stream : &s->data_stream;
	if (next_random(stream) < (s->in_burst ? s->burst_ends : s->burst_begins))
		s->in_burst ^= 1;
	if (next_random(stream) < (s->in_burst ? s->loss_in_burst : s->loss))
		return CONSUMED;
	if (s->codeword_loss && touches_a_bad_codeword(s, stream, skb->len))
		return CONSUMED;
	if (next_random(stream) < s->duplicate)
		clone_redirect(skb, s->far_ifindex, TO_INGRESS);
	return PASS;
}
