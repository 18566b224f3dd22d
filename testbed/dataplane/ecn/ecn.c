/* Marks a frame with ECN if it leaves too long a queue behind it.
 *
 * BPF cannot see a queue, so one program counts the bytes that join it, and stamps each frame
 * with the count. The other runs just past the queue, where the count less the stamp is what came
 * in while the frame waited. Neither reads a clock, so they need not know the port's rate.
 */

#include "bpf.h"

enum { STAMP_SHIFT = 8 };                           /* a stamp has 16 bits, so counts in 256 bytes */
enum { BYPASS_PRIORITY = 0x10000, CS6 = 0xc0 };     /* such frames go round the queue */
enum { ECN_BITS = 3, NOT_CAPABLE = 0, CONGESTED = 3 };
enum { SOURCE_MAC_TAIL = 10, IP_HEADER = 14, IP_CHECKSUM = 24 };

struct queue {
	u32 threshold; /* in bytes; 0 marks nothing */
	u32 joined, marks, unused;
};

struct head {
	u16 port_id; /* a port's MAC address ends with it */
	u16 ethertype;
	union {
		struct { u8 version, tos; };
		u16 first_word;
	};
};

MAP(queues); /* by port id */

INLINE struct queue *queue_of(struct __sk_buff *skb, struct head *head)
{
	u32 port_id;

	if (load_bytes(skb, SOURCE_MAC_TAIL, head, sizeof(*head)) || (head->tos & ~ECN_BITS) == CS6)
		return 0;
	port_id = wire16(head->port_id);
	return map_lookup(&queues, &port_id);
}

PROGRAM("stamp") int stamp(struct __sk_buff *skb)
{
	struct head head;
	struct queue *queue = queue_of(skb, &head);

	if (!queue)
		return PASS;
	if (skb->priority != BYPASS_PRIORITY)
		__sync_fetch_and_add(&queue->joined, skb->len);
	skb->tc_index = (u16)(queue->joined >> STAMP_SHIFT);
	return PASS;
}

PROGRAM("mark") int mark(struct __sk_buff *skb)
{
	struct head head;
	struct queue *queue = queue_of(skb, &head);
	u32 behind, ecn;
	u16 unmarked;

	if (!queue)
		return PASS;
	behind = (u16)((queue->joined >> STAMP_SHIFT) - skb->tc_index) << STAMP_SHIFT;
	skb->tc_index = 0;
	ecn = head.tos & ECN_BITS;
	if (!queue->threshold || behind <= queue->threshold || ecn == NOT_CAPABLE || ecn == CONGESTED)
		return PASS;
	unmarked = head.first_word;
	head.tos |= CONGESTED;
	if (store_bytes(skb, IP_HEADER, &head.first_word, sizeof(unmarked), 0))
		return PASS;
	l3_csum_replace(skb, IP_CHECKSUM, unmarked, head.first_word, sizeof(unmarked));
	__sync_fetch_and_add(&queue->marks, 1);
	return PASS;
}
