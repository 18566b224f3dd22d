/* Marks a frame with ECN if it leaves too long a queue behind it.
 *
 * BPF cannot see a queue, so one program counts the bytes that enter it, and stamps each frame
 * with the count. The other runs just past the queue, where the count minus the stamp is what
 * came in while the frame waited. Neither reads a clock, so neither needs the port's rate.
 */

#include "bpf.h"

enum { STAMP_SHIFT = 8 };                           /* a stamp has 16 bits, so counts in 256 bytes */
enum { BYPASS_PRIORITY = 0x10000, CS6 = 0xc0 };     /* such frames bypass the queue */
enum { ECN_BITS = 3, NOT_CAPABLE = 0, CONGESTED = 3 };
enum { SOURCE_MAC_TAIL = 10, IP_HEADER = 14, IP_CHECKSUM = 24 };

struct queue {
	u32 threshold; /* in bytes; 0 marks nothing */
	u32 enqueued, marks, unused;
};

/* A frame from the last two bytes of its source MAC address to its IP TOS byte. */
struct header {
	u16 port_id; /* a port's MAC address ends with it */
	u16 ethertype;
	union {
		struct { u8 version, tos; };
		u16 first_word;
	};
};

MAP(queues); /* by port id */

INLINE struct queue *queue_of(struct __sk_buff *skb, struct header *header)
{
	u32 port_id;

	if (load_bytes(skb, SOURCE_MAC_TAIL, header, sizeof(*header)) || (header->tos & ~ECN_BITS) == CS6)
		return 0;
	port_id = wire16(header->port_id);
	return map_lookup(&queues, &port_id);
}

PROGRAM("stamp") int stamp(struct __sk_buff *skb)
{
	struct header header;
	struct queue *queue = queue_of(skb, &header);

	if (!queue)
		return PASS;
	if (skb->priority != BYPASS_PRIORITY)
		__sync_fetch_and_add(&queue->enqueued, skb->len);
	skb->tc_index = (u16)(queue->enqueued >> STAMP_SHIFT);
	return PASS;
}

PROGRAM("mark") int mark(struct __sk_buff *skb)
{
	struct header header;
	struct queue *queue = queue_of(skb, &header);
	u32 backlog, ecn;
	u16 unmarked;

	if (!queue)
		return PASS;
	backlog = (u16)((queue->enqueued >> STAMP_SHIFT) - skb->tc_index) << STAMP_SHIFT;
	skb->tc_index = 0;
	ecn = header.tos & ECN_BITS;
	if (!queue->threshold || backlog <= queue->threshold || ecn == NOT_CAPABLE || ecn == CONGESTED)
		return PASS;
	unmarked = header.first_word;
	header.tos |= CONGESTED;
	if (store_bytes(skb, IP_HEADER, &header.first_word, sizeof(unmarked), 0))
		return PASS;
	l3_csum_replace(skb, IP_CHECKSUM, unmarked, header.first_word, sizeof(unmarked));
	__sync_fetch_and_add(&queue->marks, 1);
	return PASS;
}
