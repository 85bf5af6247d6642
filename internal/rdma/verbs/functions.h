// The functions that we use of the two libraries, as lists of
// X(result, name, parameters, arguments). L5_STRUCT(name) names a struct: ours
// in the package, and the real one when the prototypes are checked.
#ifndef L5_FUNCTIONS_H
#define L5_FUNCTIONS_H

#define L5_VERBS_FUNCTIONS(X) \
	X(L5_STRUCT(ibv_device) **, ibv_get_device_list, (int *n), (n)) \
	X(void, ibv_free_device_list, (L5_STRUCT(ibv_device) **list), (list)) \
	X(L5_STRUCT(ibv_context) *, ibv_open_device, (L5_STRUCT(ibv_device) *d), (d)) \
	X(int, ibv_close_device, (L5_STRUCT(ibv_context) *c), (c)) \
	X(int, ibv_query_port, (L5_STRUCT(ibv_context) *c, uint8_t port, L5_STRUCT(_compat_ibv_port_attr) *a), (c, port, a)) \
	X(int, ibv_query_device, (L5_STRUCT(ibv_context) *c, L5_STRUCT(ibv_device_attr) *a), (c, a)) \
	X(L5_STRUCT(ibv_pd) *, ibv_alloc_pd, (L5_STRUCT(ibv_context) *c), (c)) \
	X(int, ibv_dealloc_pd, (L5_STRUCT(ibv_pd) *pd), (pd)) \
	X(L5_STRUCT(ibv_mr) *, ibv_reg_mr, (L5_STRUCT(ibv_pd) *pd, void *p, size_t n, int access), (pd, p, n, access)) \
	X(int, ibv_dereg_mr, (L5_STRUCT(ibv_mr) *mr), (mr)) \
	X(L5_STRUCT(ibv_comp_channel) *, ibv_create_comp_channel, (L5_STRUCT(ibv_context) *c), (c)) \
	X(int, ibv_destroy_comp_channel, (L5_STRUCT(ibv_comp_channel) *ch), (ch)) \
	X(L5_STRUCT(ibv_cq) *, ibv_create_cq, \
	  (L5_STRUCT(ibv_context) *c, int n, void *tag, L5_STRUCT(ibv_comp_channel) *ch, int vector), (c, n, tag, ch, vector)) \
	X(int, ibv_destroy_cq, (L5_STRUCT(ibv_cq) *cq), (cq)) \
	X(int, ibv_get_cq_event, (L5_STRUCT(ibv_comp_channel) *ch, L5_STRUCT(ibv_cq) **cq, void **tag), (ch, cq, tag)) \
	X(void, ibv_ack_cq_events, (L5_STRUCT(ibv_cq) *cq, unsigned int n), (cq, n)) \
	X(L5_STRUCT(ibv_srq) *, ibv_create_srq, (L5_STRUCT(ibv_pd) *pd, L5_STRUCT(ibv_srq_init_attr) *a), (pd, a)) \
	X(int, ibv_destroy_srq, (L5_STRUCT(ibv_srq) *srq), (srq)) \
	X(L5_STRUCT(ibv_qp) *, ibv_create_qp, (L5_STRUCT(ibv_pd) *pd, L5_STRUCT(ibv_qp_init_attr) *a), (pd, a)) \
	X(int, ibv_query_qp, \
	  (L5_STRUCT(ibv_qp) *qp, L5_STRUCT(ibv_qp_attr) *a, int mask, L5_STRUCT(ibv_qp_init_attr) *init), (qp, a, mask, init)) \
	X(int, ibv_modify_qp, (L5_STRUCT(ibv_qp) *qp, L5_STRUCT(ibv_qp_attr) *a, int mask), (qp, a, mask)) \
	X(int, ibv_destroy_qp, (L5_STRUCT(ibv_qp) *qp), (qp)) \
	X(int, ibv_get_async_event, (L5_STRUCT(ibv_context) *c, L5_STRUCT(ibv_async_event) *e), (c, e)) \
	X(void, ibv_ack_async_event, (L5_STRUCT(ibv_async_event) *e), (e)) \
	X(const char *, ibv_event_type_str, (unsigned int kind), (kind))

#define L5_CM_FUNCTIONS(X) \
	X(L5_STRUCT(rdma_event_channel) *, rdma_create_event_channel, (void), ()) \
	X(void, rdma_destroy_event_channel, (L5_STRUCT(rdma_event_channel) *ch), (ch)) \
	X(int, rdma_get_cm_event, (L5_STRUCT(rdma_event_channel) *ch, L5_STRUCT(rdma_cm_event) **e), (ch, e)) \
	X(int, rdma_ack_cm_event, (L5_STRUCT(rdma_cm_event) *e), (e)) \
	X(const char *, rdma_event_str, (unsigned int kind), (kind)) \
	X(int, rdma_create_id, \
	  (L5_STRUCT(rdma_event_channel) *ch, L5_STRUCT(rdma_cm_id) **id, void *tag, unsigned int space), (ch, id, tag, space)) \
	X(int, rdma_destroy_id, (L5_STRUCT(rdma_cm_id) *id), (id)) \
	X(int, rdma_set_option, (L5_STRUCT(rdma_cm_id) *id, int level, int name, void *p, size_t n), (id, level, name, p, n)) \
	X(int, rdma_bind_addr, (L5_STRUCT(rdma_cm_id) *id, struct sockaddr *a), (id, a)) \
	X(int, rdma_listen, (L5_STRUCT(rdma_cm_id) *id, int backlog), (id, backlog)) \
	X(int, rdma_resolve_addr, (L5_STRUCT(rdma_cm_id) *id, struct sockaddr *from, struct sockaddr *to, int ms), (id, from, to, ms)) \
	X(int, rdma_resolve_route, (L5_STRUCT(rdma_cm_id) *id, int ms), (id, ms)) \
	X(int, rdma_create_qp, (L5_STRUCT(rdma_cm_id) *id, L5_STRUCT(ibv_pd) *pd, L5_STRUCT(ibv_qp_init_attr) *a), (id, pd, a)) \
	X(int, rdma_connect, (L5_STRUCT(rdma_cm_id) *id, L5_STRUCT(rdma_conn_param) *p), (id, p)) \
	X(int, rdma_accept, (L5_STRUCT(rdma_cm_id) *id, L5_STRUCT(rdma_conn_param) *p), (id, p)) \
	X(int, rdma_reject, (L5_STRUCT(rdma_cm_id) *id, const void *p, uint8_t n), (id, p, n)) \
	X(int, rdma_disconnect, (L5_STRUCT(rdma_cm_id) *id), (id))

// These are not symbols, but members of a context's ops.
#define L5_OPS(X) \
	X(int, poll_cq, (L5_STRUCT(ibv_cq) *cq, int n, L5_STRUCT(ibv_wc) *wc), (cq, n, wc)) \
	X(int, req_notify_cq, (L5_STRUCT(ibv_cq) *cq, int solicited), (cq, solicited)) \
	X(int, post_srq_recv, (L5_STRUCT(ibv_srq) *srq, L5_STRUCT(ibv_recv_wr) *wr, L5_STRUCT(ibv_recv_wr) **bad), (srq, wr, bad)) \
	X(int, post_send, (L5_STRUCT(ibv_qp) *qp, L5_STRUCT(ibv_send_wr) *wr, L5_STRUCT(ibv_send_wr) **bad), (qp, wr, bad)) \
	X(int, post_recv, (L5_STRUCT(ibv_qp) *qp, L5_STRUCT(ibv_recv_wr) *wr, L5_STRUCT(ibv_recv_wr) **bad), (qp, wr, bad))

#endif
