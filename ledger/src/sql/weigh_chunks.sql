-- How many matching details each chunk has. The factors are 0 or 1, and are worked out once.
WITH f AS MATERIALIZED (
    SELECT (validating AND succeeded)::integer AS passes, (validating AND failed)::integer AS rejections,
           (processing AND pending)::integer AS pendings, (processing AND succeeded)::integer AS successes,
           (processing AND failed)::integer AS failures
    FROM (
        SELECT ($2::text = 'validating') IS NOT FALSE AS validating,
               ($2::text = 'processing') IS NOT FALSE AND decided_at IS NOT NULL AS processing,
               ($3::text = 'pending') IS NOT FALSE AS pending,
               ($3::text = 'succeeded') IS NOT FALSE AS succeeded,
               ($3::text = 'failed') IS NOT FALSE AS failed
        FROM waybill.sys_task WHERE id = $1
    ) wanted
)
SELECT array_agg(chunk_no), array_agg(
           items * (SELECT rejections FROM f)
         + passed * (SELECT passes - rejections + successes FROM f)
         + pending * (SELECT pendings - successes FROM f)
         + failed * (SELECT failures - successes FROM f))
FROM waybill.sys_chunk_state
WHERE task_id = $1
