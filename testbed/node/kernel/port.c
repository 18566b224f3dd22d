/* The token and heartbeat detectors, as tc-BPF programs on a node's ports.
 *
 * The node sends a command frame to its loopback port, which cannot fail, so even a node that has
 * lost every other port has rounds to count. `fan_out` copies it to the ingress of each port that
 * it lists. There the detector runs the round, and turns the copy into the frame to send. Frames leave
 * by redirect_peer, straight into the cable, so they wait in no queue and need no process.
 */

#include "bpf.h"
#include "heartbeat.h"
#include "token.h"

enum { ETHERTYPE = 0x88b5, VERSION = 1, FRAME_BYTES = 64, MAX_PORTS = 24 };
enum protocol { PROTOCOL_TOKEN = 1, PROTOCOL_HEARTBEAT = 2, PROTOCOL_ECHO = 4 };
/* A command is passed in skb->mark, which no frame from a cable can carry. */
enum command { FROM_THE_WIRE, ROUND, CARRIER_LOST, CARRIER_BACK, EXTRA_ROUND };

struct command_frame {
	u8 ethernet[14], command, count;
	u16 ifindex[MAX_PORTS];
};

struct frame {
	u8 destination[6], source[6];
	u16 ethertype;
	u8 protocol, version;
	union {
		struct {
			u8 kind, pad;
			u32 sender, epoch, peer_epoch, number;
		} __attribute__((packed)) token;
		struct {
			u8 version, flags, multiplier, length;
			u32 mine, yours, sends_us, needs_us, echo_us;
		} __attribute__((packed)) bfd;
		u8 bytes[FRAME_BYTES - 16];
	};
} __attribute__((packed, aligned(8)));

struct port {
	union {
		struct end end;
		struct session session;
	};
	u32 no_carrier, stopped, frames_sent;
	u8 addresses[12]; /* destination and source */
	u32 wrong_peer; /* one more than the id of a port that it hears in place of its peer, or 0 */
};

enum event_kind { LINK_DOWN, LINK_UP, WRONG_PEER };

struct port_event {
	u64 t_ns;
	u16 ifindex, kind;
	u32 wrong_peer;
};

MAP(ports); /* by ifindex */
MAP(verdicts); /* a ring buffer of struct port_event */

/* Whether a port has to be given this command. */
INLINE int needs_command(u32 ifindex, enum command command, int is_token)
{
	struct port *port = map_lookup(&ports, &ifindex);

	if (!port || port->stopped)
		return 0;
	if (command != ROUND && command != EXTRA_ROUND)
		return 1;
	if (command == EXTRA_ROUND && !(is_token ? port->end.quiet : port->session.waiting))
		return 0;
	/* A follower below its limit only counts the round, and needs no frame for that. */
	if (is_token && port->end.phase == FOLLOWING && port->end.quiet < port->end.limit)
		return on_round(&port->end) != NOTHING;
	return 1;
}

INLINE int fan_out(struct __sk_buff *skb, int is_token)
{
	struct command_frame frame;

	if (skb->protocol != wire16(ETHERTYPE) || load_bytes(skb, 0, &frame, sizeof frame))
		return PASS;
	skb->mark = frame.command;
#pragma unroll
	for (int n = 0; n < MAX_PORTS; n++)
		if (n < frame.count && needs_command(frame.ifindex[n], frame.command, is_token))
			clone_redirect(skb, frame.ifindex[n], TO_INGRESS);
	return CONSUMED;
}

PROGRAM("token_fan_out") int fan_out_token(struct __sk_buff *skb)
{
	return fan_out(skb, 1);
}

PROGRAM("heartbeat_fan_out") int fan_out_heartbeat(struct __sk_buff *skb)
{
	return fan_out(skb, 0);
}

/* Whether this is a command, or a frame of either protocol. */
INLINE int receive(struct __sk_buff *skb, struct frame *frame, u8 protocol, u8 other)
{
	if (skb->protocol != wire16(ETHERTYPE) || load_bytes(skb, 0, frame, sizeof *frame))
		return 0;
	return skb->mark != FROM_THE_WIRE ||
	       (frame->version == VERSION && (frame->protocol == protocol || frame->protocol == other));
}

INLINE struct port *powered_port(struct __sk_buff *skb)
{
	u32 ifindex = skb->ifindex, command = skb->mark;
	struct port *port = map_lookup(&ports, &ifindex);

	if (!port || port->stopped)
		return 0;
	if (command == CARRIER_LOST || command == CARRIER_BACK)
		port->no_carrier = command == CARRIER_LOST;
	return port;
}

INLINE void report(struct __sk_buff *skb, int was_up, int up)
{
	if (up != was_up) {
		/* For the token, these timestamps for the journal are the only use of a clock. */
		struct port_event event = { ktime_get_ns(), skb->ifindex, up, 0 };
		ringbuf_output(&verdicts, &event, sizeof event, 0);
	}
}

INLINE int is_from_peer(struct __sk_buff *skb, struct port *port, const struct token *received)
{
	if (received->sender == (port->end.identity ^ 1)) {
		port->wrong_peer = 0;
		return 1;
	}
	if (received->kind == HELLO && !is_up(&port->end) && port->wrong_peer != received->sender + 1) {
		struct port_event event = { ktime_get_ns(), skb->ifindex, WRONG_PEER, received->sender };
		port->wrong_peer = received->sender + 1;
		ringbuf_output(&verdicts, &event, sizeof event, 0);
	}
	return 0;
}

INLINE int send(struct __sk_buff *skb, struct port *port, struct frame *frame)
{
	__builtin_memcpy(frame, port->addresses, sizeof port->addresses);
	frame->ethertype = wire16(ETHERTYPE);
	frame->version = VERSION;
	if (store_bytes(skb, 0, frame, sizeof *frame, 0))
		return CONSUMED;
	skb->mark = 0;
	port->frames_sent++;
	return redirect_peer(skb->ifindex, 0);
}

PROGRAM("token") int run_token(struct __sk_buff *skb)
{
	struct frame in, out = { .protocol = PROTOCOL_TOKEN, .bytes = {} };

	if (!receive(skb, &in, PROTOCOL_TOKEN, PROTOCOL_TOKEN))
		return PASS;
	struct port *port = powered_port(skb);
	if (!port)
		return CONSUMED;

	struct end *end = &port->end;
	struct token received = {
		in.token.kind, wire32(in.token.sender), wire32(in.token.epoch),
		wire32(in.token.peer_epoch), wire32(in.token.number),
	};
	int was_up = is_up(end);
	if (skb->mark == CARRIER_LOST)
		give_up(end);
	if (port->no_carrier)
		out.token.kind = NOTHING;
	else if (skb->mark != FROM_THE_WIRE)
		out.token.kind = on_round(end);
	else if (is_from_peer(skb, port, &received))
		out.token.kind = on_frame(end, &received);
	report(skb, was_up, is_up(end));
	if (out.token.kind == NOTHING)
		return CONSUMED;

	out.token.sender = wire32(end->identity);
	out.token.epoch = wire32(end->epoch);
	out.token.peer_epoch = wire32(end->peer_epoch);
	out.token.number = wire32(end->number);
	return send(skb, port, &out);
}

PROGRAM("heartbeat") int run_heartbeat(struct __sk_buff *skb)
{
	struct frame in, out = { .bytes = {} };

	if (!receive(skb, &in, PROTOCOL_HEARTBEAT, PROTOCOL_ECHO))
		return PASS;
	struct port *port = powered_port(skb);
	if (!port)
		return CONSUMED;

	struct session *session = &port->session;
	u32 now_us = ktime_get_ns() / 1000, sender = wire32(in.bfd.mine);
	int was_up = session->state == UP;
	enum packet packet = NO_PACKET;
	if (port->no_carrier)
		forget_peer(session);
	else if (skb->mark != FROM_THE_WIRE)
		packet = on_tick(session, skb->mark == EXTRA_ROUND, now_us);
	else if (in.bfd.version >> 5 != 1 || !in.bfd.multiplier)
		packet = NO_PACKET;
	else if (in.protocol == PROTOCOL_HEARTBEAT)
		packet = on_control(session, in.bfd.flags >> 6, sender, wire32(in.bfd.yours), now_us);
	else if (sender == session->mine)
		refresh(session, now_us);
	else if (sender == session->yours)
		return send(skb, port, &in);
	report(skb, was_up, session->state == UP);
	if (packet == NO_PACKET)
		return CONSUMED;

	out.protocol = packet == ECHO ? PROTOCOL_ECHO : PROTOCOL_HEARTBEAT;
	out.bfd.version = 1 << 5;
	out.bfd.flags = session->state << 6;
	out.bfd.multiplier = session->multiplier;
	out.bfd.length = sizeof out.bfd;
	out.bfd.mine = wire32(session->mine);
	out.bfd.yours = wire32(session->yours);
	out.bfd.sends_us = out.bfd.needs_us = wire32(session->interval_us);
	return send(skb, port, &out);
}
