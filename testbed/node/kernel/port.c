/* The token on a node's ports.
 *
 * The node sends a command frame to its loopback port, which cannot fail, so even a node that has
 * lost every other port has rounds to count. `fan_out` copies it to the ingress of each port that
 * it lists. There `port` runs the round, and turns the copy into the frame to send. Frames leave
 * by redirect_peer, straight into the cable, so they wait in no queue and need no process.
 */

#include "bpf.h"
#include "token.h"

enum { ETHERTYPE = 0x88b5, PROTOCOL_TOKEN = 1, VERSION = 1, FRAME_BYTES = 64, MOST_PORTS = 24 };
/* A command rides in the buffer's mark, which no frame from a cable can carry. */
enum command { FROM_THE_WIRE, ROUND, CARRIER_LOST, CARRIER_BACK };

struct command_frame {
	u8 ethernet[14], command, count;
	u16 ifindex[MOST_PORTS];
};

struct frame {
	u8 destination[6], source[6];
	u16 ethertype;
	u8 protocol, version, kind, pad;
	u32 sender, epoch, peer_epoch, number;
	u8 zeros[FRAME_BYTES - 34];
} __attribute__((packed, aligned(8)));

struct port {
	struct end end;
	u32 no_carrier, stopped, frames_sent;
	u8 addresses[12]; /* destination and source */
	u32 pad;
};

struct verdict {
	u64 t_ns;
	u32 ifindex, up;
};

MAP(ports); /* by ifindex */
MAP(verdicts);

PROGRAM("fan_out") int fan_out(struct __sk_buff *skb)
{
	struct command_frame frame;

	if (skb->protocol != wire16(ETHERTYPE) || load_bytes(skb, 0, &frame, sizeof frame))
		return PASS;
	skb->mark = frame.command;
#pragma unroll
	for (int n = 0; n < MOST_PORTS; n++)
		if (n < frame.count)
			clone_redirect(skb, frame.ifindex[n], TO_INGRESS);
	return CONSUMED;
}

INLINE enum kind on_event(struct port *port, enum command command, const struct frame *frame)
{
	if (command == CARRIER_LOST)
		give_up(&port->end);
	if (command == CARRIER_LOST || command == CARRIER_BACK)
		port->no_carrier = command == CARRIER_LOST;
	if (port->no_carrier)
		return NOTHING;
	if (command != FROM_THE_WIRE)
		return on_round(&port->end);

	struct token token = {
		frame->kind, wire32(frame->sender), wire32(frame->epoch),
		wire32(frame->peer_epoch), wire32(frame->number),
	};
	return on_frame(&port->end, &token);
}

INLINE int send(struct __sk_buff *skb, struct port *port, enum kind kind)
{
	struct frame frame = {
		.ethertype = wire16(ETHERTYPE),
		.protocol = PROTOCOL_TOKEN,
		.version = VERSION,
		.kind = kind,
		.sender = wire32(port->end.identity),
		.epoch = wire32(port->end.epoch),
		.peer_epoch = wire32(port->end.peer_epoch),
		.number = wire32(port->end.number),
	};

	__builtin_memcpy(&frame, port->addresses, sizeof port->addresses);
	if (store_bytes(skb, 0, &frame, sizeof frame, 0))
		return CONSUMED;
	skb->mark = 0;
	port->frames_sent++;
	return redirect_peer(skb->ifindex, 0);
}

PROGRAM("port") int on_port(struct __sk_buff *skb)
{
	u32 ifindex = skb->ifindex, command = skb->mark;
	struct frame frame;

	if (skb->protocol != wire16(ETHERTYPE) || load_bytes(skb, 0, &frame, sizeof frame))
		return PASS;
	if (command == FROM_THE_WIRE && (frame.protocol != PROTOCOL_TOKEN || frame.version != VERSION))
		return PASS;
	struct port *port = map_lookup(&ports, &ifindex);
	if (!port || port->stopped)
		return CONSUMED;

	int was_up = is_up(&port->end);
	enum kind kind = on_event(port, command, &frame);
	if (is_up(&port->end) != was_up) {
		/* The clock only stamps the verdict, for the journal. */
		struct verdict verdict = { ktime_get_ns(), ifindex, !was_up };
		ringbuf_output(&verdicts, &verdict, sizeof verdict, 0);
	}
	return kind == NOTHING ? CONSUMED : send(skb, port, kind);
}
