/* The first programs that a frame meets in a cable's middle. __init__.py says what they are for. */

#include "bpf.h"

enum { ETHERTYPE = 0x88b5 }; /* of the detectors' control frames */

struct direction {
	u32 exit; /* the middle end by which control frames leave at once, or 0 */
	u32 dropping;
};

MAP(directions); /* by the low 16 bits of a middle end's ifindex */

PROGRAM("fast_path") int fast_path(struct __sk_buff *skb)
{
	u32 key = skb->ifindex & 0xffff;
	struct direction *direction = map_lookup(&directions, &key);

	if (!direction)
		return PASS;
	if (direction->dropping)
		return CONSUMED;
	if (direction->exit && skb->protocol == wire16(ETHERTYPE))
		return redirect_peer(direction->exit, 0);
	return PASS;
}

/* Joins a light cable's two middle ends, whose ifindexes differ only in the lowest bit. */
PROGRAM("splice") int splice(struct xdp_md *frame)
{
	return redirect(frame->ingress_ifindex ^ 1, 0);
}
