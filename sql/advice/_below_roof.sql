-- Ops of any kind that run well under their roof, beyond what a more specific finding explains.
-- One row per profile and op. `findings` adds what the fleet has done on its `worst` call.
-- Arguments: p_findings
WITH explained AS (
    SELECT attempt, signature_key, max(part) AS part
    FROM (
        SELECT attempt, unnest(covers) AS signature_key, saving_us / nullif(time_us, 0) AS part
        FROM query_table(p_findings)
    )
    GROUP BY ALL
),

ops AS (
    SELECT
        attempt, op,
        sum(greatest(0, time_us * (1 - coalesce(part, 0)) - calls * (achievable_us + 2))) AS saving_us,
        sum(time_us) AS time_us,
        sum(calls) AS calls,
        sum(calls * roof_us) / sum(time_us) AS share,
        bool_or(cost_basis = 'estimated') AS estimated,
        arg_max(
            {
                device: device, signature_key: signature_key, work_key: work_key, size: size,
                category: category, is_gemm: is_gemm, dims: input_dims, us: median_us, share: share,
                flops: flops, bytes: bytes, by_math: math_us > memory_us, kernel_key: kernel_key
            },
            (time_us - calls * achievable_us, signature_key)
        ) AS worst
    FROM explained
    RIGHT JOIN internal.rated_calls USING (attempt, signature_key)
    WHERE attention IS NULL
    GROUP BY attempt, op
),

-- The largest is named even where the loss is spread over many ops.
notable AS (
    SELECT *
    FROM ops
    JOIN internal.accounts USING (attempt)
    QUALIFY saving_us >= greatest(0.03 * wall_us, least(0.15 * time_us, 0.1 * wall_us)) OR (
        below_roof_us >= 0.1 * wall_us AND saving_us >= 0.005 * wall_us
        AND saving_us = max(saving_us) OVER (PARTITION BY attempt)
    )
)

SELECT
    attempt,
    'below_roof' AS rule,
    'below_roof' AS cause,
    op AS subject,
    concat(
        format(
            'It takes {:.0f}% of the time at {}{:.0f}% of its roof. ',
            100 * time_us / wall_us, if(estimated, 'an estimated ', ''), 100 * share
        ),
        'The most is lost', ' on ' || left(worst.dims, 160),
        format(', where a call takes {:,.1f} us at ', worst.us),
        if(
            worst.by_math,
            format('{:,.0f} TFLOP/s.', worst.flops / worst.us / 1e6),
            format('{:,.0f} GB/s.', worst.bytes / worst.us / 1e3)
        )
    ) AS evidence,
    CASE
        WHEN worst.is_gemm THEN 'Tune its shapes: `kernellake tune` writes the list.'
        WHEN worst.category = 'convolution'
            THEN 'Set torch.backends.cudnn.benchmark = True, and use torch.channels_last.'
        WHEN worst.category IN ('attention', 'moe')
            THEN 'Try another backend for it, or tune its block sizes for these shapes.'
        ELSE 'Make its inputs contiguous, or replace it with a fused kernel, as torch.compile does.'
    END AS action,
    saving_us, time_us, calls, worst.signature_key, worst
FROM notable
