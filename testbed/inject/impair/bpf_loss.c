/* Loses and duplicates the frames that leave one device, by a seeded stream of chances.
 *
 * It holds no frame, so it adds no delay, and a detector's reply still comes back within its round.
 */

#include "bpf.h"

enum { CODEWORD_BITS = 5120, MOST_CODEWORDS = 16 };

/* Chances are out of 2^63. */
struct dice {
	u64 stream, in_burst;
	u64 loss, loss_in_burst, burst_begins, burst_ends, codeword_loss, duplicate;
	u64 far_ifindex;
};

MAP(settings);

INLINE u64 roll(struct dice *dice) /* SplitMix64 */
{
	u64 z = dice->stream += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31) >> 1;
}

INLINE int touches_a_bad_codeword(struct dice *dice, u64 frame_bytes)
{
	u64 last_bit = roll(dice) % CODEWORD_BITS + 8 * frame_bytes - 1;

#pragma unroll
	for (u64 n = 0; n < MOST_CODEWORDS; n++)
		if (n * CODEWORD_BITS <= last_bit && roll(dice) < dice->codeword_loss)
			return 1;
	return 0;
}

PROGRAM("dice") int throw_dice(struct __sk_buff *skb)
{
	u32 only = 0;
	struct dice *dice = map_lookup(&settings, &only);

	if (!dice)
		return PASS;
	if (roll(dice) < (dice->in_burst ? dice->burst_ends : dice->burst_begins))
		dice->in_burst ^= 1;
	if (roll(dice) < (dice->in_burst ? dice->loss_in_burst : dice->loss))
		return CONSUMED;
	if (dice->codeword_loss && touches_a_bad_codeword(dice, skb->len))
		return CONSUMED;
	if (roll(dice) < dice->duplicate)
		clone_redirect(skb, dice->far_ifindex, TO_INGRESS);
	return PASS;
}
